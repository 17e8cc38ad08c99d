-- The `placed` events. A code that names its visit and has only the day of the discharge is known then.
CREATE OR REPLACE TABLE event_rows AS
WITH spelt AS (
  SELECT * EXCLUDE (code), code AS cell, printed(system, code) AS code,
         CASE WHEN kind IN ('diagnosis', 'procedure') AND names_visit AND has_no_clock(time)
                   AND time::DATE = discharged::DATE THEN discharged
              WHEN kind = 'lab' THEN coalesce(greatest(time, known), discharged)
              ELSE greatest(time, known) END AS known_at
  FROM placed
)
SELECT row, if(is_day, patient, NULL) AS day_of, if(is_day, time, NULL) AS day_time, visit, kind,
       system, if(is_icd(system), cell, NULL) AS cell, code, name, known_at AS time, value, rank,
       ndc, route, main,
       CASE WHEN reason IS NOT NULL THEN reason
            WHEN kind = 'drug' AND coalesce(code, ndc, name) IS NULL THEN 'no drug'
            WHEN kind <> 'drug' AND code IS NULL THEN 'no code'
            WHEN code IS NOT NULL AND system IS NULL THEN 'no code system'
            WHEN NOT well_formed(system, code) THEN 'malformed code'
            WHEN kind = 'lab' AND known_at IS NULL THEN 'no time' END AS reason
FROM spelt;
