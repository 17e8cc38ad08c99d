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

INSERT INTO stays BY NAME
SELECT patient, id, place, admittime AS admitted, dischtime AS discharged, []::TEXT[] AS flags
FROM kept LEFT JOIN (SELECT DISTINCT hadm_id, admittime, dischtime FROM admission_file) ON hadm_id = id;

CREATE TABLE diagnosis_rows AS
SELECT 'diagnosis' AS kind, visit, 'ICD9CM' AS system, cell, printed('ICD9CM', cell) AS code
FROM (SELECT id AS visit, unnest(diagnoses) AS cell FROM kept);
INSERT INTO coded_rows BY NAME SELECT * EXCLUDE (cell) FROM diagnosis_rows;

-- The labels are at ATC level 3. The single-visit file is at level 4, and is cut to match them.
INSERT INTO order_rows BY NAME
SELECT DISTINCT visit, left(class, 4) AS atc, left(class, 4) AS name, true AS main
FROM (SELECT id AS visit, unnest(drugs) AS class FROM kept);
