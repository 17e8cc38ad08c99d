-- The listed visits and the days outside them, with what follows from their patient's birth and death.
-- Those are compared by date, since the files may have no more than that.
CREATE TABLE people AS SELECT id, sex, death, race, split FROM known_patients;

INSERT INTO stays BY NAME
WITH every_visit AS (
  FROM listed_visits
  UNION ALL BY NAME
  SELECT patient, visit AS id, min(time) AS admitted, day_end(min(time)) AS discharged,
         ['outpatient'] AS flags
  FROM days GROUP BY patient, visit
), aged AS (
  SELECT *, coalesce(date_sub('year', birth, admitted), age) AS years,
         coalesce(admitted::DATE < birth::DATE, years < 0) AS unborn
  FROM every_visit JOIN (SELECT id AS patient, birth, death FROM known_patients) USING (patient)
)
SELECT patient, id, 0 AS place, admitted, discharged, type, site, episode,
       coalesce(died, death >= at_earliest(admitted) AND at_earliest(death) <= discharged, false) AS died,
       capped_age(years, unborn) AS age,
       flags || flagged(type = 'NEWBORN' OR (admitted < birth + INTERVAL 28 DAY AND NOT unborn), 'newborn')
       || flagged(unborn, 'before-birth') || flagged(admitted::DATE > death::DATE, 'after-death') AS flags
FROM aged;
