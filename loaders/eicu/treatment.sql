-- A treatment is its path in eICU's own tree.
CREATE OR REPLACE VIEW eicu_events AS
SELECT patient, visit, after(admitted, treatmentoffset) AS time, 'procedure' AS kind,
       'EICU_TREATMENT' AS system, treatmentstring AS code
FROM in_stays;
