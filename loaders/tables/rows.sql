-- The plain tables, as the contract takes them.
CREATE VIEW named_events AS
SELECT e.* EXCLUDE (system, kind), s.system, s.kind FROM events_file e
JOIN systems s ON written_system IS NOT DISTINCT FROM e.system AND written_kind IS NOT DISTINCT FROM e.kind;

-- Without a table of visits, each id among the events and notes is a visit on its first day.
CREATE TABLE visit_list AS
SELECT patient, visit, at_latest(admitted) AS admitted, at_latest(discharged) AS discharged, died, site
FROM visits_file
UNION ALL BY NAME
SELECT patient, visit, min(at_latest(time)) AS admitted
FROM (SELECT patient, visit, time FROM events_file UNION ALL SELECT patient, visit, time FROM notes_file)
WHERE NOT getvariable('has_visits') AND visit IS NOT NULL GROUP BY patient, visit;

CREATE TABLE named_patients AS
SELECT patient FROM visit_list WHERE admitted IS NOT NULL
UNION SELECT patient FROM events_file WHERE time IS NOT NULL
UNION SELECT patient FROM notes_file WHERE time IS NOT NULL;

-- Where visits are numbered for each patient, each gets an id of its own.
CREATE TABLE shared_ids AS
SELECT visit FROM visit_list WHERE visit IS NOT NULL GROUP BY visit HAVING count(DISTINCT patient) > 1;
CREATE MACRO visit_id(written, whose) AS if(written IN (FROM shared_ids), written || '~' || whose, written);

CREATE VIEW plain_visits AS
SELECT patient, visit_id(v.visit, patient) AS visit, died, site,
       admission_time(v.admitted, v.discharged) AS admitted,
       if(getvariable('has_stays'), v.discharged, day_end(v.admitted)) AS discharged,
       flagged(NOT getvariable('has_stays'), 'outpatient') AS flags
FROM visit_list v;

CREATE VIEW plain_patients AS
SELECT patient, if(lower(sex) IN ('w', 'woman'), 'F', sex) AS sex, birth, at_latest(death) AS death, race
FROM patients_file;

-- Sodium may be called NA. A drug's code in a system of the user's own may be its name.
CREATE VIEW plain_events AS
WITH spelt AS (
  SELECT * REPLACE (tidied(system, if(kind = 'lab' AND code = 'NA', code, as_text(code))) AS code)
  FROM named_events
)
SELECT patient, visit_id(e.visit, patient) AS visit, at_latest(time) AS time, kind, system, code, value,
       coalesce(name, if(kind = 'drug' AND system NOT IN ('NDC', 'RXNORM', 'ATC'), code, NULL)) AS name,
       if(system IS NULL, 'no code system', NULL) AS reason
FROM spelt e;

CREATE VIEW plain_notes AS
SELECT row, patient, visit_id(n.visit, patient) AS visit, at_latest(n.time) AS time, category, text,
       left(md5(concat_ws('|', patient, n.visit, n.time, category, text)), 20) AS id
FROM notes_file n;
