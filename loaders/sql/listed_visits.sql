-- The `given` visits.
CREATE TABLE visit_rows AS
SELECT * REPLACE (
  CASE WHEN patient IS NULL OR visit IS NULL THEN 'no id'
       WHEN reason IS NOT NULL THEN reason
       WHEN patient NOT IN (SELECT id FROM known_patients) THEN 'unknown patient'
       WHEN admitted IS NULL THEN 'no admission time' END AS reason)
FROM given;

CREATE TABLE listed_visits AS
SELECT DISTINCT visit AS id, * EXCLUDE (visit, flags, reason), coalesce(flags, []) AS flags
FROM visit_rows WHERE reason IS NULL;

-- The span in which an event belongs to a visit. One without a discharge lasts until the next.
CREATE TABLE spans AS
SELECT patient, id, admitted, discharged, is_outpatient(flags) AS outpatient,
       coalesce(discharged, lead(admitted) OVER (PARTITION BY patient ORDER BY admitted, id),
                'infinity') AS until
FROM listed_visits;
