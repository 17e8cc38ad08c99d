-- One table of events. A row's code is the first of these that is there:
-- 1. its source concept, if that is in ICD. It is a diagnosis or a procedure in whichever table.
-- 2. its standard concept, and then its source concept, if the vocabulary has it.
-- 3. its source value, if that is an ICD code.
-- 4. either concept's id, and then the source value.
CREATE OR REPLACE MACRO fits(system, cell) AS coalesce(well_formed(system, printed(system, cell)), false);

CREATE OR REPLACE TABLE meanings AS
WITH resolved AS (
  SELECT spelling.*, coalesce(is_icd(source.system), false) OR standard.id IS NULL AS by_source,
         if(by_source, source.system, standard.system) AS known_system,
         if(by_source, source.code, standard.code) AS known_code,
         if(by_source, source.name, standard.name) AS known_name,
         if(source.system = 'NDC', source.code, nullif(regexp_extract(source_value, '^\d{11}$'), '')) AS package,
         -- Ids from two billion up are a site's own.
         if(known_system IS NULL AND coalesce(try_cast(source_id AS BIGINT), 0) < 2e9,
            upper(source_value), NULL) AS cell,
         coalesce(nullif(standard_id, '0'), nullif(source_id, '0')) AS any_id
  FROM (SELECT DISTINCT standard_id, source_id, source_value FROM event_file) spelling
  LEFT JOIN concepts standard ON standard.id = standard_id
  LEFT JOIN concepts source ON source.id = source_id
), guessed AS (
  SELECT *, getvariable('kind') = 'diagnosis' AND fits('ICD9CM', cell) AS is_ninth,
         getvariable('kind') = 'diagnosis' AND fits('ICD10CM', cell) AND regexp_matches(cell, '^.\d') AS is_tenth,
         CASE WHEN is_tenth AND (NOT is_ninth OR regexp_matches(cell, '^E(0[3-9]|[1-7])')) THEN 'ICD10CM'
              WHEN is_ninth THEN 'ICD9CM'
              WHEN getvariable('kind') IS DISTINCT FROM 'procedure' THEN NULL
              WHEN fits('ICD9PROC', cell) THEN 'ICD9PROC'
              WHEN fits('ICD10PCS', cell) AND regexp_matches(cell, '^0|\d[A-Z]|[A-Z]\d') THEN 'ICD10PCS' END AS guess
  FROM resolved
)
SELECT standard_id, source_id, source_value, is_ninth, is_tenth,
       coalesce(known_system, guess, if(any_id IS NULL, 'OMOP_SOURCE', 'OMOP')) AS system,
       coalesce(known_code, if(guess IS NULL, NULL, cell), any_id, source_value) AS code,
       CASE WHEN system IN ('ICD9CM', 'ICD10CM') THEN 'diagnosis'
            WHEN is_icd(system) THEN 'procedure' ELSE getvariable('kind') END AS kind,
       coalesce(known_name, if(guess IS NULL AND regexp_matches(source_value, '\pL{3}'), source_value, NULL)) AS name,
       if(kind = 'drug', as_ndc(package), NULL) AS ndc
FROM guessed;

CREATE OR REPLACE TABLE coded_events AS
SELECT person_id AS patient, spans.id AS visit, time, kind, system, m.code, m.name, ndc, is_ninth, is_tenth,
       value_as_number AS value, if(kind = 'drug', route_source_value, NULL) AS route, route_concept_id
FROM event_file e
JOIN meanings m ON m.standard_id IS NOT DISTINCT FROM e.standard_id AND m.source_id IS NOT DISTINCT FROM e.source_id
               AND m.source_value IS NOT DISTINCT FROM e.source_value
LEFT JOIN spans ON spans.id = visit_occurrence_id;
DROP TABLE raw_omop_file;

UPDATE coded_events SET route = concepts.name FROM concepts
WHERE route_concept_id = id AND route IS NULL AND kind = 'drug';

-- V1582 and E8790 fit both ICD-9 and ICD-10. The other codes of their visit decide, if they agree.
UPDATE coded_events SET system = if(all_tenth, 'ICD10CM', 'ICD9CM')
FROM (SELECT patient AS whose, coalesce(visit, time::DATE::TEXT) AS occasion, bool_and(is_tenth) AS all_tenth
      FROM coded_events WHERE is_ninth <> is_tenth GROUP BY ALL HAVING all_tenth OR bool_and(is_ninth))
WHERE is_ninth AND is_tenth AND patient = whose AND coalesce(visit, time::DATE::TEXT) = occasion;

CREATE OR REPLACE VIEW omop_events AS
SELECT patient, visit, time, kind, system, code, name, ndc, value, as_route(route) AS route,
       if(kind IS NULL, 'not an ICD code', NULL) AS reason
FROM coded_events;
