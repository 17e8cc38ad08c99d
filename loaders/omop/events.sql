-- One table of events. A row's code is the first of these that is there:
-- 1. its source concept, if that is in ICD. It is a diagnosis or a procedure in whichever table.
-- 2. its standard concept, and then its source concept, if the vocabulary has it.
-- 3. its source value, if that is an ICD code.
-- 4. either concept's id, and then the source value.
CREATE OR REPLACE VIEW resolved AS
SELECT e.*, spans.id AS visit, standard.name AS standard_name, source.name AS source_name,
       source.system AS source_system, source.code AS source_code, route.name AS route_name,
       coalesce(is_icd(source.system), false) OR standard.id IS NULL AS by_source,
       if(by_source, source.system, standard.system) AS known_system,
       if(by_source, source.code, standard.code) AS known_code,
       -- Ids from two billion up are a site's own.
       if(known_system IS NULL AND coalesce(try_cast(source_id AS BIGINT), 0) < 2e9,
          upper(source_value), NULL) AS cell
FROM event_file e
LEFT JOIN concepts standard ON standard.id = standard_id
LEFT JOIN concepts source ON source.id = source_id
LEFT JOIN concepts route ON route.id = route_concept_id
LEFT JOIN spans ON spans.id = visit_occurrence_id;

CREATE OR REPLACE MACRO fits(system, cell) AS coalesce(well_formed(system, printed(system, cell)), false);

-- V1582 and E8790 fit both ICD-9 and ICD-10. The other codes of their visit decide, if they agree.
CREATE OR REPLACE TABLE visit_versions AS
SELECT person_id, coalesce(visit, time::DATE::TEXT) AS occasion, bool_and(fits('ICD10CM', cell)) AS is_tenth
FROM resolved
WHERE getvariable('kind') = 'diagnosis' AND cell IS NOT NULL AND fits('ICD9CM', cell) <> fits('ICD10CM', cell)
GROUP BY ALL HAVING bool_and(fits('ICD10CM', cell)) OR bool_and(fits('ICD9CM', cell));

CREATE OR REPLACE VIEW omop_events AS
WITH guessed AS (
  SELECT resolved.*, CASE
    WHEN cell IS NULL THEN NULL
    WHEN getvariable('kind') = 'diagnosis' THEN CASE
      WHEN fits('ICD9CM', cell) AND fits('ICD10CM', cell)
      THEN if(coalesce(is_tenth, regexp_matches(cell, '^E(0[3-9]|[1-7])')), 'ICD10CM', 'ICD9CM')
      WHEN fits('ICD9CM', cell) THEN 'ICD9CM'
      WHEN fits('ICD10CM', cell) AND regexp_matches(cell, '^.\d') THEN 'ICD10CM' END
    WHEN getvariable('kind') = 'procedure' THEN CASE
      WHEN fits('ICD9PROC', cell) THEN 'ICD9PROC'
      WHEN fits('ICD10PCS', cell) AND regexp_matches(cell, '^0|\d[A-Z]|[A-Z]\d') THEN 'ICD10PCS' END
    END AS guess,
    coalesce(nullif(standard_id, '0'), nullif(source_id, '0')) AS any_id
  FROM resolved LEFT JOIN visit_versions v
    ON v.person_id = resolved.person_id AND occasion = coalesce(visit, time::DATE::TEXT)
), coded AS (
  SELECT *, coalesce(known_system, guess, if(any_id IS NULL, 'OMOP_SOURCE', 'OMOP')) AS system,
         coalesce(known_code, if(guess IS NULL, NULL, cell), any_id, source_value) AS code,
         CASE WHEN system IN ('ICD9CM', 'ICD10CM') THEN 'diagnosis'
              WHEN is_icd(system) THEN 'procedure' ELSE getvariable('kind') END AS kind
  FROM guessed
)
SELECT person_id AS patient, visit, time, kind, system, code, value_as_number AS value,
       coalesce(if(by_source, source_name, standard_name),
                if(guess IS NULL AND regexp_matches(source_value, '\pL{3}'), source_value, NULL)) AS name,
       CASE WHEN kind <> 'drug' THEN NULL WHEN source_system = 'NDC' THEN as_ndc(source_code)
            WHEN regexp_full_match(source_value, '\d{11}') THEN as_ndc(source_value) END AS ndc,
       as_route(coalesce(route_source_value, route_name)) AS route,
       if(kind IS NULL, 'not an ICD code', NULL) AS reason
FROM coded;
