// Take a load's name off codes that it no longer holds. Linking deletes those that nothing needs.
UNWIND $rows AS wanted
MATCH (n) WHERE id(n) = wanted
SET n += $cleared, n.derived = true
