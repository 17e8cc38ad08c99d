-- A code without a pattern is a lab test where it has a number.
CREATE TABLE meds_rows AS
SELECT row, subject_id AS patient, visit, time, end_time, code, name, numeric_value AS value,
       coalesce(m.kind, if(numeric_value IS NULL, NULL, 'lab')) AS kind,
       coalesce(system, 'MEDS') AS system, if(m.kind IS NULL, code, cell) AS cell
FROM data_file LEFT JOIN meanings m USING (code);
DROP TABLE raw_data_file;

CREATE TABLE fact_rows AS
SELECT *, CASE WHEN patient IS NULL THEN 'no id'
               WHEN kind IN ('birth', 'death') AND time IS NULL THEN 'no time' END AS reason
FROM meds_rows WHERE kind IN ('birth', 'death', 'sex', 'race');

CREATE VIEW meds_patients AS
WITH facts AS (
  SELECT patient, min(time) FILTER (kind = 'birth') AS birth,
         at_latest(min(time) FILTER (kind = 'death')) AS death,
         arg_min(cell, (time IS NOT NULL, time, cell)) FILTER (kind = 'sex') AS sex,
         arg_min(cell, (time IS NOT NULL, time, cell)) FILTER (kind = 'race') AS race
  FROM fact_rows GROUP BY patient
), splits AS (
  SELECT DISTINCT subject_id AS patient,
         CASE lower(split) WHEN 'tuning' THEN 'validation' WHEN 'held_out' THEN 'test' ELSE lower(split) END AS split
  FROM split_file
)
FROM (SELECT DISTINCT patient FROM meds_rows) LEFT JOIN facts USING (patient) LEFT JOIN splits USING (patient);

-- An admission ends with the discharge that has its id. Without ids, that is the patient's next one,
-- and admissions that share a discharge are one stay.
CREATE TABLE moves AS FROM meds_rows WHERE kind IN ('admission', 'discharge');

CREATE TABLE paired AS
SELECT a.row, a.patient, a.visit, a.time AS admitted, a.cell AS type, a.end_time,
       arg_min({row: d.row, time: d.time, place: d.cell}, (d.time, d.cell)) FILTER (d.row IS NOT NULL) AS ending
FROM (FROM moves WHERE kind = 'admission' AND time IS NOT NULL) a
LEFT JOIN (FROM moves WHERE kind = 'discharge' AND time IS NOT NULL) d
  ON d.patient = a.patient AND coalesce(d.visit, '') = coalesce(a.visit, '')
     AND (a.visit IS NOT NULL OR at_latest(d.time) > a.time)
GROUP BY ALL;

CREATE TABLE meds_stays AS
FROM paired
QUALIFY row_number() OVER (PARTITION BY patient, coalesce(visit, ending.row::TEXT, 'from ' || admitted)
                           ORDER BY admitted, type) = 1;

CREATE VIEW meds_visits AS
SELECT patient, coalesce(visit, patient || '@' || strftime(admitted, '%Y-%m-%dT%H:%M:%S')) AS visit,
       admitted, at_latest(coalesce(ending.time, end_time)) AS discharged, upper(type) AS type,
       upper(ending.place) IN ('DIED', 'DEAD/EXPIRED', 'EXPIRED') AS died
FROM meds_stays;

CREATE VIEW stay_rows AS
SELECT CASE WHEN patient IS NULL THEN 'no id'
            WHEN time IS NULL THEN 'no time'
            WHEN row IN (SELECT row FROM meds_stays UNION ALL SELECT ending.row FROM meds_stays) THEN NULL
            WHEN kind = 'admission' THEN 'admission during a stay'
            ELSE 'discharge without an admission' END AS reason
FROM moves;
