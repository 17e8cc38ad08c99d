-- The staged visits that the graph holds too, for the same patient.
CREATE TABLE same_visits AS
SELECT head AS key FROM had_visit SEMI JOIN old_had_visit_by_head USING (tail, head);
