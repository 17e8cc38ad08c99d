-- A staged visit takes the id that its encounter has in the graph for this patient. If it is new, and
-- another patient's visit has its id, it gets one of its own.
CREATE MACRO written_id(visit, patient) AS
  if(ends_with(visit, '~' || patient), left(visit, -length(patient) - 1), visit);

CREATE TABLE renamed_visits AS
SELECT new.head AS visit,
       coalesce(own.head, if(other.tail <> new.tail, new.head || '~' || new.tail, NULL)) AS renamed
FROM had_visit new
LEFT JOIN old_had_visit own
  ON own.tail = new.tail AND written_id(own.head, own.tail) = written_id(new.head, new.tail)
LEFT JOIN old_had_visit_by_head other ON other.head = new.head;
