-- The staged visits that the graph holds too, for the same patient and from the same admission.
CREATE TABLE same_visits AS
SELECT key FROM visits new JOIN old_visits old USING (key)
JOIN had_visit ON had_visit.head = key SEMI JOIN old_had_visit_by_head USING (tail, head)
WHERE new.admitted IS NOT DISTINCT FROM old.admitted;
