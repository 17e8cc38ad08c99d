-- Cells as other programs write them, and what they mean.
SET enable_progress_bar = false;

CREATE MACRO as_text(cell) AS
  CASE WHEN trim(cell) NOT IN ('', 'NA', 'N/A', '#N/A', 'NULL', 'null', '\N', 'NaN', 'nan', 'NaT', '<NA>', 'None')
       THEN trim(cell) END;

-- pandas writes 123.0 for a column with gaps, and R writes 1e+05 for 100000.
CREATE MACRO as_id(cell) AS
  CASE WHEN regexp_full_match(cell, '\d+') THEN cell
       WHEN regexp_full_match(trim(cell), '\d(\.\d)?e\+0\d') THEN cell::DOUBLE::BIGINT::VARCHAR
       ELSE regexp_replace(as_text(cell), '^(\d+)[.,]0+$', '\1') END;

CREATE MACRO rounded(cell) AS regexp_full_match(trim(cell), '\d[.,]\d+[eE]\+?\d+');

-- An NDC has 11 digits once its three parts are padded. Zero means that there is none.
CREATE MACRO as_ndc(cell) AS nullif(
  CASE WHEN regexp_full_match(as_id(cell), '\d{1,11}') THEN lpad(as_id(cell), 11, '0')
       WHEN regexp_full_match(trim(cell), '\d{4,5}-\d{3,4}-\d{1,2}')
       THEN lpad(split_part(trim(cell), '-', 1), 5, '0') || lpad(split_part(cell, '-', 2), 4, '0')
            || lpad(split_part(trim(cell), '-', 3), 2, '0')
       ELSE as_text(cell) END, '00000000000');

-- A two-digit year would pass for the first century.
CREATE MACRO plausible(moment) AS CASE WHEN year(moment) BETWEEN 1600 AND 2999 THEN moment END;

CREATE MACRO with_dot(code, place) AS
  CASE WHEN length(code) > place AND NOT contains(code, '.')
       THEN left(code, place) || '.' || substr(code, place + 1) ELSE code END;

-- An ICD code as it is printed. Only the system says where the dot goes.
CREATE MACRO printed(system, code) AS
  CASE WHEN system = 'ICD10PCS' THEN code
       WHEN system = 'ICD9PROC' THEN with_dot(code, 2)
       WHEN system = 'ICD9CM' AND code LIKE 'E%' THEN with_dot(code, 4)
       ELSE with_dot(code, 3) END;

CREATE MACRO well_formed(system, code) AS
  CASE system WHEN 'ICD9CM' THEN regexp_full_match(code, '(\d{3}|V\d\d|E\d{3})(\.\d\d?)?')
              WHEN 'ICD9PROC' THEN regexp_full_match(code, '\d\d\.\d\d?')
              WHEN 'ICD10CM' THEN regexp_full_match(code, '[A-Z][0-9A-Z]{2}(\.[0-9A-Z]{1,4})?')
              WHEN 'ICD10PCS' THEN regexp_full_match(code, '[0-9A-Z]{7}') END;

CREATE MACRO sorted_set(items) AS list_sort(list_distinct(items));
