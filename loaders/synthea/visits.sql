-- Patients and encounters. A row with a reason is dropped. In large runs, Synthea repeats some ids.
CREATE TABLE patient_rows AS
SELECT *, CASE WHEN id IS NULL THEN 'no id'
               WHEN id IN (SELECT id FROM (SELECT DISTINCT * EXCLUDE (row) FROM patient_file)
                           GROUP BY id HAVING count(*) > 1) THEN 'id of several patients' END AS reason
FROM patient_file;

CREATE TABLE known_patients AS
SELECT DISTINCT id AS patient, birthdate, deathdate, gender FROM patient_rows WHERE reason IS NULL;

CREATE TABLE people AS
SELECT patient AS id, upper(left(gender, 1)) AS sex, deathdate AS death FROM known_patients;

CREATE TABLE encounter_versions AS
SELECT id, patient, count(*) AS versions
FROM (SELECT DISTINCT * EXCLUDE (row) FROM encounter_file WHERE start IS NOT NULL) GROUP BY id, patient;

CREATE TABLE encounter_rows AS
SELECT *, CASE WHEN id IS NULL OR patient IS NULL THEN 'no id'
               WHEN patient NOT IN (SELECT id FROM people) THEN 'unknown patient'
               WHEN start IS NULL THEN 'no start'
               WHEN versions > 1 THEN 'id of several of the patient''s encounters' END AS reason
FROM encounter_file LEFT JOIN encounter_versions USING (id, patient);

-- Patients who share an encounter's id each get a visit of their own.
CREATE TABLE shared_ids AS SELECT id AS shared FROM encounter_versions GROUP BY id HAVING count(patient) > 1;
CREATE MACRO visit_id(encounter, patient) AS
  if(encounter IN (FROM shared_ids), encounter || '~' || patient, encounter);

-- Birth and death are local dates, and encounters are in UTC. A date may begin 14 hours before
-- UTC's, and in Synthea's United States it ends up to 8 hours after it.
-- The death certificate is an encounter too, some days later.
INSERT INTO stays BY NAME
WITH dated AS (
  SELECT DISTINCT patient, visit_id(id, patient) AS visit, start, stop, encounterclass, birthdate,
         coalesce(start < birthdate - INTERVAL 14 HOUR, false) AS unborn,
         coalesce(start >= deathdate::DATE + INTERVAL 32 HOUR, false) AS dead,
         coalesce(deathdate <= coalesce(stop, start), false) AND NOT dead AS dying
  FROM encounter_rows JOIN known_patients USING (patient) WHERE reason IS NULL
)
SELECT patient, visit AS id, 0 AS place, start AS admitted, stop AS discharged,
       dying AND row_number() OVER (PARTITION BY patient, dying ORDER BY start DESC, visit) = 1 AS died,
       capped_age(date_sub('year', birthdate, start), unborn) AS age, upper(encounterclass) AS type,
       flagged(start < birthdate + INTERVAL 28 DAY AND NOT unborn, 'newborn')
       || flagged(unborn, 'before-birth') || flagged(dead, 'after-death') AS flags
FROM dated;

CREATE TABLE event_rows (kind TEXT, visit TEXT, code TEXT, title TEXT, start TIMESTAMP,
                         cause TEXT, cause_title TEXT, reason TEXT);
