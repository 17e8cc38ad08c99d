-- Persons and their deaths. A date is required, and its twin with a clock counts if it agrees.
CREATE MACRO moment(day, clock) AS at_latest(if(clock::DATE = day::DATE, clock, coalesce(day, clock)));

CREATE VIEW death_rows AS
SELECT person_id, moment(death_date, death_datetime) AS death,
       CASE WHEN person_id IS NULL THEN 'no id'
            WHEN person_id NOT IN (SELECT person_id FROM person_file) THEN 'unknown patient'
            WHEN death IS NULL THEN 'no time' END AS reason
FROM death_file;
CREATE TABLE deaths AS
SELECT person_id, min(death) AS death FROM death_rows WHERE reason IS NULL GROUP BY person_id;

-- A birth without its month or day is as early as it can be, so that no visit comes before it.
CREATE VIEW omop_patients AS
SELECT person_id AS patient, death, coalesce(name, race_source_value) AS race,
       CASE gender_concept_id WHEN '8507' THEN 'M' WHEN '8532' THEN 'F'
            ELSE nullif(regexp_extract(gender_source_value, '^\pL'), '') END AS sex,
       plausible(try_cast(concat_ws('-', year_of_birth, greatest(month_of_birth, 1),
                                    greatest(day_of_birth, 1)) AS TIMESTAMP)) AS birth
FROM person_file LEFT JOIN deaths USING (person_id) LEFT JOIN concepts ON id = race_concept_id;
