-- Cells as other programs write them, and what they mean.
SET enable_progress_bar = false;
SET TimeZone = 'UTC';

CREATE MACRO as_text(cell) AS
  CASE WHEN trim(cell) NOT IN ('', 'NA', 'N/A', '#N/A', 'NULL', 'null', '\N', 'NaN', 'nan', 'NaT', '<NA>', 'None')
       THEN trim(cell) END;

CREATE MACRO as_icd(cell) AS upper(as_text(cell));
CREATE MACRO as_verbatim(cell) AS cell;
CREATE MACRO as_name(cell) AS nullif(trim(cell), '');  -- sodium may be called NA

CREATE MACRO narrow(cell) AS translate(cell, '０１２３４５６７８９．－', '0123456789.-');
CREATE MACRO finite(number) AS CASE WHEN isfinite(number) THEN number END;

-- A cell of Postgres's text format.
CREATE MACRO unescaped(cell) AS
  CASE WHEN NOT contains(cell, '\') THEN cell
       WHEN cell <> '\N' THEN array_to_string(list_transform(string_split(cell, '\\'), lambda part:
         replace(replace(replace(replace(replace(replace(part,
           '\n', chr(10)), '\r', chr(13)), '\t', chr(9)), '\f', chr(12)), '\v', chr(11)), '\b', chr(8))), '\') END;

-- The whole number that has an exponent here, if no digit was lost. Either all its digits are
-- there, or it is R's, which writes a small e, and only where that is both exact and short.
CREATE MACRO unrounded(cell, number) AS
  CASE WHEN number = round(number) AND number < 1e15
        AND (length(regexp_replace(cell, '[.,]|[eE].*', '', 'g')) >= length(number::BIGINT::VARCHAR)
             OR (contains(cell, 'e') AND length(cell) < greatest(length(number::BIGINT::VARCHAR), 8)))
       THEN number::BIGINT::VARCHAR ELSE cell END;

CREATE MACRO has_exponent(cell) AS regexp_full_match(cell, '\d+([.,]\d+)?[eE]\+?\d{1,2}');

-- pandas writes 123.0 for a column with gaps, and R writes 1e+05 for 100000.
CREATE MACRO as_id(cell) AS
  CASE WHEN regexp_full_match(cell, '-?\d+') THEN cell
       WHEN has_exponent(trim(cell)) THEN unrounded(trim(cell), try_cast(replace(cell, ',', '.') AS DOUBLE))
       ELSE regexp_replace(narrow(as_text(cell)), '^(-?\d+)[.,](0|00|0000+)$', '\1') END;

CREATE MACRO as_digits(cell) AS as_id(cell);
CREATE MACRO as_integer(cell) AS try_cast(as_id(cell) AS INTEGER);
CREATE MACRO as_flag(cell) AS try_cast(as_id(cell) AS BOOLEAN);

-- A number as a spreadsheet shows it: 6.33E+10, 63,323,026,201, or #### in a narrow column.
CREATE MACRO displayed(cell) AS
  CASE WHEN regexp_full_match(cell, ' *-?(\d+([.,]\d+)?[eE]\+?\d{1,2}|\d{1,3}([,.\p{Zs}]\d{3})+|#+) *')
       THEN NOT regexp_full_match(as_id(cell), '\d+') END;

-- An NDC has 11 digits once its three parts are padded. Zero means that there is none.
CREATE MACRO as_ndc(cell) AS nullif(
  CASE WHEN regexp_full_match(cell, '\d{11}') THEN cell
       WHEN regexp_full_match(as_id(cell), '\d{1,11}') THEN lpad(as_id(cell), 11, '0')
       WHEN regexp_full_match(trim(cell), '\d{4,5}-\d{3,4}-\d{1,2}')
       THEN lpad(split_part(trim(cell), '-', 1), 5, '0') || lpad(split_part(cell, '-', 2), 4, '0')
            || lpad(split_part(trim(cell), '-', 3), 2, '0')
       ELSE as_text(cell) END, '00000000000');

-- A two-digit year would pass for the first century.
CREATE MACRO plausible(moment) AS CASE WHEN year(moment) BETWEEN 1600 AND 2999 THEN moment END;

-- A cast would take PM for the name of a time zone, and ignore it.
CREATE MACRO without_pm(cell) AS
  CASE WHEN NOT (contains(cell, 'M') OR contains(cell, 'm')) OR contains(cell, 'GMT') THEN cell END;
CREATE MACRO iso_time(cell) AS plausible(try_cast(without_pm(cell) AS TIMESTAMP));
CREATE MACRO iso_instant(cell) AS plausible(try_cast(without_pm(cell) AS TIMESTAMPTZ)::TIMESTAMP);

-- A time without a clock counts as the end of its day. Programs write such a time as midnight.
CREATE MACRO day_end(moment) AS moment::DATE + INTERVAL 86399 SECOND;
CREATE MACRO at_latest(moment) AS if(moment = moment::DATE, day_end(moment), moment);
CREATE MACRO has_no_clock(moment) AS moment = day_end(moment);
CREATE MACRO at_earliest(moment) AS if(has_no_clock(moment), moment::DATE::TIMESTAMP, moment);

-- An admission without a clock, on the day of its discharge, is no later than that.
CREATE MACRO admission_time(admitted, discharged) AS
  if(has_no_clock(admitted) AND admitted::DATE = discharged::DATE, discharged, admitted);

CREATE MACRO is_icd(system) AS system IN ('ICD9CM', 'ICD10CM', 'ICD9PROC', 'ICD10PCS');

CREATE MACRO with_dot(code, place) AS
  CASE WHEN length(code) > place AND NOT contains(code, '.')
       THEN left(code, place) || '.' || substr(code, place + 1) ELSE code END;

-- A code as it is printed. Only the system says where the dot of an ICD code goes.
CREATE MACRO printed(system, code) AS
  CASE WHEN system NOT IN ('ICD9CM', 'ICD10CM', 'ICD9PROC') THEN code
       WHEN system = 'ICD9PROC' THEN with_dot(code, 2)
       WHEN system = 'ICD9CM' AND code LIKE 'E%' THEN with_dot(code, 4)
       ELSE with_dot(code, 3) END;

-- A code that a user wrote, without its padding and with its letter case and digits restored.
CREATE MACRO tidied(system, cell) AS
  CASE WHEN is_icd(system) OR system IN ('ATC', 'HCPCS') THEN upper(regexp_replace(cell, '\.?-*$', ''))
       WHEN system IN ('RXNORM', 'SNOMEDCT') THEN as_id(cell)
       WHEN system = 'NDC' THEN as_ndc(cell)
       ELSE cell END;

-- It is null for the systems whose codes may be anything.
CREATE MACRO well_formed(system, code) AS
  CASE system WHEN 'ICD9CM' THEN regexp_full_match(code, '(\d{3}|V\d\d|E\d{3})(\.\d\d?)?')
              WHEN 'ICD9PROC' THEN regexp_full_match(code, '\d\d\.\d\d?')
              WHEN 'ICD10CM' THEN regexp_full_match(code, '[A-Z][0-9A-Z]{2}(\.[0-9A-Z]{1,4})?')
              WHEN 'ICD10PCS' THEN regexp_full_match(code, '[0-9A-Z]{7}')
              WHEN 'ATC' THEN regexp_full_match(code, '[A-Z](\d\d([A-Z]([A-Z](\d\d)?)?)?)?')
              WHEN 'RXNORM' THEN regexp_full_match(code, '\d+')
              WHEN 'SNOMEDCT' THEN regexp_full_match(code, '\d+') END;

-- The routes that rule out most drug classes, as MIMIC spells them.
CREATE MACRO as_route(cell) AS
  CASE WHEN upper(cell) IN ('ORAL', 'BY MOUTH') THEN 'PO'
       WHEN regexp_matches(upper(cell), '^(IV|INTRAVEN)') THEN 'IV'
       WHEN regexp_matches(upper(cell), '^(SUBQ|SUBCUT|SQ)') THEN 'SC'
       WHEN regexp_matches(upper(cell), '^INTRAMUSC') THEN 'IM'
       WHEN regexp_matches(upper(cell), '^(INH|NEB)') THEN 'IH'
       ELSE upper(cell) END;

-- `May treat` and `may-treat` are `may_treat`.
CREATE MACRO as_relation(cell) AS nullif(trim(regexp_replace(lower(cell), '[^\pL\pN]+', '_', 'g'), '_'), '');

CREATE MACRO sorted_set(items) AS list_sort(list_distinct(items));

CREATE MACRO flagged(applies, flag) AS CASE WHEN applies THEN [flag] ELSE []::TEXT[] END;

-- 90 stands for all higher ages, which MIMIC hides. Before the birth there is no age.
CREATE MACRO capped_age(years, unborn) AS
  CASE WHEN unborn THEN NULL WHEN years > 90 THEN 90 WHEN years < 0 THEN 0 ELSE years END::INTEGER;
