-- The benchmark's visits. Patients of the single-visit file are for training only.
CREATE TABLE benchmark AS SELECT * REPLACE (as_id(patient) AS patient, as_id(id) AS id) FROM frames;
CREATE TABLE splits AS SELECT DISTINCT as_id(id) AS patient, split FROM id_files;

CREATE TABLE visit_rows AS
SELECT *, CASE WHEN patient IS NULL OR id IS NULL THEN 'no id'
               WHEN file LIKE '%single%' AND patient IN (SELECT patient FROM splits)
               THEN 'patient is in the benchmark''s split' END AS reason
FROM benchmark;

CREATE VIEW kept AS FROM visit_rows WHERE reason IS NULL;

CREATE TABLE people AS
SELECT DISTINCT patient AS id, if(file LIKE '%single%', 'train', split) AS split
FROM kept LEFT JOIN splits USING (patient);

CREATE TABLE stays AS
SELECT patient, id, place, admittime AS admitted, dischtime AS discharged, NULL::BOOLEAN AS died,
       NULL::INTEGER AS age, NULL::TEXT AS type, []::TEXT[] AS flags
FROM kept LEFT JOIN (SELECT DISTINCT hadm_id, admittime, dischtime FROM admission_file) ON hadm_id = id;

CREATE TABLE titles (system TEXT, code TEXT, title TEXT);

CREATE TABLE code_rows AS
SELECT visit, 'ICD9CM' AS system, cell, printed('ICD9CM', cell) AS code,
       NULL::INTEGER AS rank, NULL::TEXT AS reason
FROM (SELECT id AS visit, unnest(diagnoses) AS cell FROM kept);

-- The labels are at ATC level 3. The single-visit file is at level 4, and is cut to match them.
CREATE TABLE orders AS
SELECT DISTINCT visit, left(class, 4) AS atc, left(class, 4) AS name, NULL::TEXT AS ndc,
       NULL::TEXT AS route, NULL::TIMESTAMP AS start, true AS main
FROM (SELECT id AS visit, unnest(drugs) AS class FROM kept);
