-- Patients and admissions. A death in hospital has a time; dod is only a date.
CREATE VIEW mimic_patients AS
SELECT subject_id AS patient, gender AS sex, dob AS birth, coalesce(deathtime, dod) AS death
FROM patient_file
LEFT JOIN (SELECT subject_id, min(deathtime) AS deathtime FROM admission_file
           WHERE hadm_id IS NOT NULL AND admittime IS NOT NULL GROUP BY subject_id) USING (subject_id);

CREATE VIEW mimic_visits AS
SELECT subject_id AS patient, hadm_id AS visit, admittime AS admitted, dischtime AS discharged,
       coalesce(hospital_expire_flag, false) OR deathtime IS NOT NULL AS died,
       (year(admittime) - born)::INTEGER AS age, upper(admission_type) AS type,
       flagged(regexp_matches(upper(diagnosis), 'ORGAN DONOR|DONOR ACCOUNT'), 'organ-donor') AS flags
FROM admission_file
LEFT JOIN (SELECT subject_id, min(anchor_year - anchor_age) AS born FROM patient_file
           GROUP BY subject_id) USING (subject_id);

CREATE MACRO icd_system(version) AS
  CASE version WHEN 9 THEN getvariable('systems')[1] WHEN 10 THEN getvariable('systems')[2] END;

-- Only labs are placed by their time.
CREATE MACRO outside(hadm_id) AS CASE WHEN hadm_id IS NULL THEN 'not part of a visit' END;
