-- What Synthea's visits hold. A treatment's cause is a diagnosis of its visit, with no row to count.
CREATE VIEW events AS FROM event_rows WHERE reason IS NULL;

CREATE TABLE codes AS
SELECT system || ':' || code AS key, system, code, coalesce(min(title), code) AS title
FROM (SELECT if(kind = 'medications', 'RXNORM', 'SNOMEDCT') AS system, code, title FROM events
      UNION ALL SELECT 'SNOMEDCT', cause, cause_title FROM events WHERE cause IS NOT NULL)
GROUP BY system, code;

CREATE TABLE diagnosed AS
SELECT visit AS tail, 'SNOMEDCT:' || code AS head, count(*) FILTER (listed) AS count
FROM (SELECT visit, code, true AS listed FROM events WHERE kind = 'conditions'
      UNION ALL SELECT visit, cause, false FROM events WHERE cause IS NOT NULL)
GROUP BY tail, head;

CREATE TABLE treatments AS
SELECT kind, visit, code, min(start) AS start, count(*) AS count,
       sorted_set(list(cause) FILTER (cause IS NOT NULL)) AS reasons
FROM events WHERE kind <> 'conditions' GROUP BY kind, visit, code;

CREATE VIEW underwent AS
SELECT visit AS tail, 'SNOMEDCT:' || code AS head, count, reasons
FROM treatments WHERE kind = 'procedures';

CREATE VIEW prescribed AS
SELECT visit AS tail, code AS head, start, count AS orders, count AS coded, count AS main, reasons
FROM treatments WHERE kind = 'medications';

CREATE TABLE drugs AS
SELECT code AS key, dataset() AS dataset, code AS id, code AS rxcui, min(title) AS name,
       count(*) AS orders, count(*) AS main
FROM events WHERE kind = 'medications' GROUP BY code;
