-- The diagnosis for the APACHE score. The table's other rows answer the questions of a form.
CREATE OR REPLACE VIEW eicu_events AS
SELECT patient, visit, after(admitted, admitdxenteredoffset) AS time, 'diagnosis' AS kind,
       'EICU_ADMISSION' AS system, nullif(split_part(admitdxpath, '|All Diagnosis|', 2), '') AS code,
       if(code IS NULL, 'not a diagnosis', NULL) AS reason
FROM in_stays;
