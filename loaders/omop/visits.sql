-- A hospital stay has a concept for inpatient care, or lasts a day and has none for outpatient care.
-- 4216643 is the discharge of a patient who died.
CREATE VIEW omop_visits AS
WITH timed AS (
  SELECT *, moment(visit_start_date, visit_start_datetime) AS began,
         moment(visit_end_date, visit_end_datetime) AS discharged,
         visit_concept_id IN ('9201', '262', '8717', '32037', '581379') AS is_inpatient,
         visit_concept_id IN ('9202', '5083', '32036', '581458', '581476', '581477') AS is_outpatient
  FROM visit_file
)
SELECT person_id AS patient, visit_occurrence_id AS visit, nullif(care_site_id, '0') AS site,
       admission_time(began, discharged) AS admitted,
       if(is_inpatient, discharged, coalesce(discharged, day_end(began))) AS discharged,
       nullif(discharged_to_concept_id, '0') = '4216643' AS died,
       upper(coalesce(name, visit_concept_id)) AS type,
       flagged((is_inpatient OR (is_outpatient IS NOT TRUE AND timed.discharged >= began + INTERVAL 1 DAY))
               IS NOT TRUE, 'outpatient') AS flags
FROM timed LEFT JOIN concepts ON id = visit_concept_id;
