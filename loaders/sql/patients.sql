-- The `given` patients.
CREATE TABLE patient_rows AS
SELECT * REPLACE (if(patient IS NULL, 'no id', reason) AS reason) FROM given;

CREATE TABLE known_patients AS
SELECT DISTINCT patient AS id, upper(left(sex, 1)) AS sex, birth, death, race, split
FROM patient_rows WHERE reason IS NULL;
