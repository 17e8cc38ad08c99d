-- One file of notes. The time is when a note could first be read.
CREATE OR REPLACE VIEW mimic_notes AS
WITH dated AS (
  SELECT * REPLACE (coalesce(getvariable('category'), category) AS category),
         greatest(chartdate, charttime, storetime) AS latest
  FROM note_file
)
SELECT row, id, subject_id AS patient, hadm_id AS visit, category, text,
       -- MIMIC-IV writes a summary's date as midnight.
       if(storetime IS NULL AND (charttime IS NULL OR (lower(category) = 'discharge summary'
                                                       AND charttime = charttime::DATE)),
          day_end(latest), latest) AS time,
       coalesce(outside(hadm_id), if(iserror, 'marked as an error', NULL)) AS reason
FROM dated;
