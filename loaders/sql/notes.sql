-- The `placed` notes, without their text. No discharge summary can be read before the discharge.
CREATE OR REPLACE TABLE note_rows AS
SELECT row, id, patient, visit, if(is_day, time, NULL) AS day_time, category, hash(text) AS text_hash,
       strlen(text) AS bytes, CASE WHEN strlen(text) > 32000 THEN length(text) END AS long_length,
       CASE WHEN contains(lower(category), 'discharge') IS NOT TRUE THEN time
            WHEN time IS NULL OR discharged IS NULL THEN NULL
            WHEN has_no_clock(time) AND time::DATE <= discharged::DATE THEN discharged
            ELSE greatest(time, discharged) END AS time,
       coalesce(reason, CASE WHEN id IS NULL THEN 'no id'
                             WHEN text IS NULL OR NOT regexp_matches(text, '\S') THEN 'no text' END) AS reason
FROM placed;

CREATE OR REPLACE TABLE note_facts AS
SELECT min(row) AS row, id, visit, category, time FROM note_rows WHERE reason IS NULL
GROUP BY id, visit, category, time, text_hash;
