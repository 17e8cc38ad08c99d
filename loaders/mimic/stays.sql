-- Patients and admissions. A row with a reason is dropped.
CREATE TABLE patient_rows AS
SELECT *, CASE WHEN subject_id IS NULL THEN 'no id' END AS reason FROM patient_file;

CREATE TABLE known_patients AS SELECT DISTINCT * EXCLUDE (row, reason) FROM patient_rows WHERE reason IS NULL;

CREATE TABLE admission_rows AS
SELECT *, CASE WHEN subject_id IS NULL OR hadm_id IS NULL THEN 'no id'
               WHEN subject_id NOT IN (SELECT subject_id FROM known_patients) THEN 'unknown patient'
               WHEN admittime IS NULL THEN 'no admission time' END AS reason
FROM admission_file;

-- A death in hospital has a time; dod is only a date.
CREATE TABLE people AS
SELECT subject_id AS id, upper(left(gender, 1)) AS sex, coalesce(deathtime, dod) AS death
FROM known_patients
LEFT JOIN (SELECT subject_id, min(deathtime) AS deathtime FROM admission_rows
           WHERE reason IS NULL GROUP BY subject_id) USING (subject_id);

-- Birth and death are compared by date, since the files may have no more than that.
CREATE TABLE stays AS
SELECT DISTINCT subject_id AS patient, hadm_id AS id, 0 AS place,
       admittime AS admitted, dischtime AS discharged,
       coalesce(hospital_expire_flag, false) OR deathtime IS NOT NULL AS died,
       capped_age(years, unborn) AS age, upper(admission_type) AS type,
       flagged(regexp_matches(upper(diagnosis), 'ORGAN DONOR|DONOR ACCOUNT'), 'organ-donor')
       || flagged(type = 'NEWBORN' OR (admittime < dob + INTERVAL 28 DAY AND NOT unborn), 'newborn')
       || flagged(unborn, 'before-birth')
       || flagged(admittime::DATE > death::DATE, 'after-death') AS flags
FROM (SELECT *, coalesce(date_sub('year', dob, admittime),
                         anchor_age + year(admittime) - anchor_year) AS years,
             coalesce(admittime::DATE < dob::DATE, years < 0) AS unborn
      FROM admission_rows JOIN known_patients USING (subject_id)
      JOIN (SELECT id AS subject_id, death FROM people) USING (subject_id) WHERE reason IS NULL);

CREATE MACRO icd_system(version) AS
  CASE version WHEN 9 THEN getvariable('systems')[1] WHEN 10 THEN getvariable('systems')[2] END;
