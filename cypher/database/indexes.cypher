// The names of all indexes and constraints, except the two that every database has.
SHOW INDEXES YIELD name, type WHERE type <> 'LOOKUP' RETURN name
