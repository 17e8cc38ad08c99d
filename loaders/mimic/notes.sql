-- One file of notes, without their text. The time is when a note could first be read.
CREATE OR REPLACE TABLE note_rows AS
WITH dated AS (
  SELECT note_file.* EXCLUDE (category), patient, discharged,
         coalesce(getvariable('category'), category) AS category,
         lower(coalesce(getvariable('category'), category)) = 'discharge summary' AS is_summary,
         greatest(chartdate, charttime, storetime) AS latest,
         -- MIMIC-IV writes a summary's date as midnight.
         storetime IS NULL AND (charttime IS NULL OR (is_summary AND charttime = charttime::DATE))
           AS date_only
  FROM note_file LEFT JOIN stays ON stays.id = hadm_id
), timed AS (
  SELECT *, if(date_only, latest::DATE + INTERVAL 86399 SECOND, latest) AS readable FROM dated
)
SELECT row, id, hadm_id AS visit, category, hash(text) AS text_hash,
       strlen(text) AS bytes, CASE WHEN strlen(text) > 32000 THEN length(text) END AS long_length,
       CASE WHEN is_summary IS NOT TRUE THEN readable
            WHEN latest IS NULL OR discharged IS NULL THEN NULL
            WHEN date_only AND latest::DATE <= discharged::DATE THEN discharged
            ELSE greatest(readable, discharged) END AS time,
       coalesce(visit_fault(subject_id, hadm_id, patient),
                CASE WHEN id IS NULL THEN 'no id'
                     WHEN iserror THEN 'marked as an error'
                     WHEN text IS NULL OR NOT regexp_matches(text, '\S') THEN 'no text' END) AS reason
FROM timed;

CREATE OR REPLACE TABLE note_facts AS
SELECT min(row) AS row, id, visit, category, time FROM note_rows WHERE reason IS NULL
GROUP BY id, visit, category, time, text_hash;
