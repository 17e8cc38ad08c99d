-- The names of codes. A dictionary that has lost its leading zeros would misname them, so is unused.
INSERT INTO titles
SELECT icd_system(icd_version) AS system, printed(system, upper(icd_code)), long_title FROM title_file
QUALIFY bool_and(well_formed(system, printed(system, upper(icd_code))) OR NOT regexp_full_match(icd_code, '[0-9.]+'))
        OVER (PARTITION BY system) AND system IS NOT NULL AND icd_code IS NOT NULL;
