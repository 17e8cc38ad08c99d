-- A cell lists ICD-9 and ICD-10 codes, with their dots. An ICD-9 code starts with a digit, with V, or
-- with E and three digits. A diagnosis without a code is its path in eICU's own tree.
CREATE OR REPLACE VIEW eicu_events AS
WITH listed AS (
  SELECT *, unnest(list_distinct(string_split_regex(coalesce(icd9code, ''), '\s*,\s*'))) AS cell FROM in_stays
)
SELECT row, patient, visit, after(admitted, diagnosisoffset) AS time,
       CASE WHEN cell = '' THEN 'EICU_DIAGNOSIS'
            WHEN regexp_matches(cell, '^\d\d\.') THEN 'ICD9PROC'
            WHEN regexp_matches(cell, '^(\d|V|E\d{3})') THEN 'ICD9CM' ELSE 'ICD10CM' END AS system,
       if(system = 'ICD9PROC', 'procedure', 'diagnosis') AS kind, if(cell = '', diagnosisstring, cell) AS code
FROM listed;
