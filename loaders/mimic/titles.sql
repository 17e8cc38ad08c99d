-- The names of codes. A dictionary that has lost its leading zeros would misname them, so is unused.
CREATE OR REPLACE TABLE title_rows AS
SELECT icd_system(icd_version) AS system, icd_code AS cell, printed(system, cell) AS code, long_title
FROM title_file WHERE system IS NOT NULL AND cell IS NOT NULL;

CREATE OR REPLACE TABLE unused_titles AS
SELECT system, bool_or(cell LIKE '0%' AND regexp_full_match(cell, '[0-9.]+')) AS has_zeros FROM title_rows
GROUP BY system HAVING bool_or(NOT well_formed(system, code) AND regexp_full_match(cell, '[0-9.]+'))
  AND (system <> 'ICD10PCS' OR NOT has_zeros);  -- its dictionary has short headings, such as 055

INSERT INTO titles SELECT system, code, long_title FROM title_rows ANTI JOIN unused_titles USING (system);
