-- Conditions, medications or procedures. `cause` is the diagnosis that a treatment is for.
-- Synthea files a condition that begins between visits under the last one, which could not have
-- known of it, so it moves to the next. Its date is local and the visits' are UTC: hence the day.
INSERT INTO event_rows
WITH filed AS (
  SELECT listed.*, stays.patient AS owner,
         getvariable('kind') = 'conditions' AND start > discharged + INTERVAL 1 DAY AS late
  FROM (SELECT * REPLACE (visit_id(encounter, patient) AS encounter) FROM event_file) listed
  LEFT JOIN stays ON id = encounter
), moved AS (
  SELECT row, arg_min(id, (admitted, id)) AS next
  FROM filed JOIN stays USING (patient)
  WHERE late AND start <= coalesce(discharged, admitted) + INTERVAL 1 DAY GROUP BY row
)
SELECT getvariable('kind'), if(late, next, encounter), code, description, start, reasoncode,
       reasondescription,
       CASE WHEN patient IS NULL THEN 'no id'
            WHEN encounter IS NULL THEN 'not part of a visit'
            WHEN owner IS NULL THEN 'unknown visit'
            WHEN owner <> patient THEN 'visit of another patient'
            WHEN code IS NULL THEN 'no code'
            WHEN NOT regexp_matches(lower(system), 'snomed|rxnorm') THEN 'another code system'
            WHEN NOT regexp_full_match(code, '\d+') THEN 'malformed code'
            WHEN NOT regexp_full_match(reasoncode, '\d+') THEN 'malformed reason code'
            WHEN late AND next IS NULL THEN 'begins after the last visit' END
FROM filed LEFT JOIN moved USING (row);
