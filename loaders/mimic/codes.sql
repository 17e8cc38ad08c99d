-- Diagnoses or procedures.
INSERT INTO code_rows
SELECT getvariable('kind'), hadm_id, icd_system(icd_version) AS system, icd_code AS cell,
       printed(system, cell) AS code, seq_num,
       coalesce(visit_fault(subject_id, hadm_id, patient),
                CASE WHEN cell IS NULL THEN 'no code'
                     WHEN system IS NULL THEN 'unknown ICD version'
                     WHEN NOT well_formed(system, code) THEN 'malformed code' END)
FROM code_file LEFT JOIN (SELECT id, patient FROM stays) ON id = hadm_id;
