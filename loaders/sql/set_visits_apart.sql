-- A staged visit takes the id that its encounter has in the graph for this patient. If it is new, and
-- another patient's visit has its id, it gets one of its own.
CREATE TABLE renamed_visits AS
SELECT new.head AS visit,
       coalesce(own.head, if(other.tail <> new.tail, new.head || '~' || new.tail, NULL)) AS renamed
FROM had_visit new
LEFT JOIN old_had_visit own
  ON own.tail = new.tail AND split_part(own.head, '~', 1) = split_part(new.head, '~', 1)
LEFT JOIN old_had_visit_by_head other ON other.head = new.head;
