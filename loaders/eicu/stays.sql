-- eICU has no dates, and a patient's hospital stays have no order. Each begins at this made-up time.
CREATE MACRO after(moment, minutes) AS moment + to_minutes(minutes);
CREATE MACRO unit_admission(hospitaladmitoffset) AS after(TIMESTAMP '2014-01-01 12:00', -hospitaladmitoffset);

CREATE VIEW eicu_patients AS
SELECT uniquepid AS patient, arg_min(gender, patientunitstayid) AS sex,
       arg_min(ethnicity, patientunitstayid) AS race
FROM patient_file GROUP BY uniquepid;

-- As elsewhere, `died` is death in the hospital stay. An age may be written `> 89`.
CREATE VIEW eicu_visits AS
SELECT uniquepid AS patient, patientunitstayid AS visit, patienthealthsystemstayid AS episode,
       hospitalid AS site, upper(unitstaytype) AS type, unit_admission(hospitaladmitoffset) AS admitted,
       after(admitted, unitdischargeoffset) AS discharged,
       if(age LIKE '>%', 90, try_cast(age AS INTEGER)) AS age,
       lower(hospitaldischargestatus) = 'expired' OR lower(unitdischargestatus) = 'expired' AS died,
       flagged(hospitaldischargestatus IS NULL AND died IS NOT TRUE, 'no-outcome') AS flags
FROM patient_file;
