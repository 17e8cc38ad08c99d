-- The visit of each `given` event or note: the one that it names, else the one that its time falls
-- in, else that day. Codes are often timed at the discharge, which may be the next admission too.
CREATE OR REPLACE TABLE visit_at AS
SELECT patient, time,
       arg_max(id, (discharged IS NOT DISTINCT FROM time, NOT outpatient, admitted, id)) AS found
FROM (SELECT DISTINCT patient, time FROM given WHERE visit IS NULL)
JOIN spans USING (patient)
WHERE at_earliest(admitted) <= time AND at_earliest(time) <= until
GROUP BY patient, time;

CREATE OR REPLACE VIEW placed AS
WITH located AS (
  SELECT given.*, coalesce(visit, found) AS listed FROM given LEFT JOIN visit_at USING (patient, time)
)
SELECT located.* EXCLUDE (listed, visit, reason),
       visit IS NOT NULL AS names_visit, listed IS NULL AS is_day,
       coalesce(listed, located.patient || '@' || time::DATE) AS visit,
       if(listed IS NULL, day_end(time), discharged) AS discharged,
       CASE WHEN located.patient IS NULL THEN 'no id'
            WHEN reason IS NOT NULL THEN reason
            WHEN spans.patient = located.patient THEN NULL
            WHEN spans.patient IS NOT NULL THEN 'visit of another patient'
            WHEN listed IS NOT NULL THEN 'unknown visit'
            WHEN people.id IS NULL THEN 'unknown patient'
            WHEN NOT getvariable('day_visits') THEN 'not part of a visit'
            WHEN time IS NULL THEN 'no time' END AS reason
FROM located LEFT JOIN spans ON spans.id = listed
LEFT JOIN (SELECT id FROM known_patients) people ON people.id = located.patient;
