-- Patients and encounters. A row with a reason is dropped.
CREATE TABLE patient_rows AS SELECT *, CASE WHEN id IS NULL THEN 'no id' END AS reason FROM patient_file;

CREATE TABLE known_patients AS
SELECT DISTINCT id AS patient, birthdate, deathdate, gender FROM patient_rows WHERE reason IS NULL;

CREATE TABLE people AS
SELECT patient AS id, upper(left(gender, 1)) AS sex, deathdate AS death FROM known_patients;

CREATE TABLE encounter_rows AS
SELECT *, CASE WHEN id IS NULL OR patient IS NULL THEN 'no id'
               WHEN patient NOT IN (SELECT id FROM people) THEN 'unknown patient'
               WHEN start IS NULL THEN 'no start' END AS reason
FROM encounter_file;

-- A death has only a date. Its certificate is an encounter too, some days later.
CREATE TABLE stays AS
SELECT DISTINCT patient, id, 0 AS place, start AS admitted, stop AS discharged,
       coalesce(deathdate <= coalesce(stop, start), false) AS died,
       CASE WHEN years > 90 THEN 90 WHEN years < 0 THEN 0 ELSE years END::INTEGER AS age,
       upper(encounterclass) AS type, false AS donor, start < birthdate + INTERVAL 28 DAY AS newborn
FROM (SELECT *, date_sub('year', birthdate, start) AS years
      FROM encounter_rows JOIN known_patients USING (patient) WHERE reason IS NULL);

CREATE TABLE event_rows (kind TEXT, visit TEXT, code TEXT, title TEXT, start TIMESTAMP,
                         cause TEXT, cause_title TEXT, reason TEXT);
