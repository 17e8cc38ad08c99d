-- What the visits hold, from the events that were kept, and the relations among their codes.
CREATE TABLE coded AS
SELECT kind, visit, system, code, min(rank) AS rank, count(*) AS count, min(time) AS time
FROM coded_rows GROUP BY ALL;

CREATE VIEW diagnosed AS
SELECT visit AS tail, system || ':' || code AS head, rank, count, time FROM coded WHERE kind = 'diagnosis';
CREATE VIEW underwent AS
SELECT visit AS tail, system || ':' || code AS head, rank, count, time FROM coded WHERE kind = 'procedure';

CREATE VIEW orders AS
SELECT *, coalesce(ndc, '') || '|' || coalesce(route, '') || '|' || coalesce(name, '')
          || coalesce('|' || system || ':' || code, '') AS drug
FROM order_rows;

CREATE TABLE prescribed AS
SELECT visit AS tail, drug AS head, min(start) AS start, count(*) AS orders,
       count(coalesce(ndc, atc, code)) AS coded, count(*) FILTER (main) AS main
FROM orders GROUP BY tail, head;

CREATE TABLE drugs AS
SELECT drug AS key, dataset() AS dataset, key AS id, min(ndc) AS ndc, min(name) AS name,
       min(route) AS route, min(atc) AS atc, min(code) FILTER (system = 'RXNORM') AS rxcui,
       min(system || ':' || code) AS code, count(*) AS orders, count(*) FILTER (main) AS main
FROM orders GROUP BY drug;

-- ICD and ATC have their own trees, with one parent for each code.
CREATE TABLE ties AS
SELECT DISTINCT tail_system || ':' || tail_code AS tail, head_system || ':' || head_code AS head, rela,
       rela = 'is_a' AND tail_system = head_system AND NOT is_icd(tail_system) AND tail_system <> 'ATC' AS in_tree
FROM relation_rows;
CREATE VIEW code_parents AS SELECT tail, head FROM ties WHERE in_tree;
CREATE VIEW code_relations AS SELECT tail, head, rela FROM ties WHERE NOT in_tree;

CREATE TABLE codes AS
WITH used AS (
  SELECT system, code FROM coded UNION FROM other_codes
  UNION SELECT system, code FROM order_rows WHERE code IS NOT NULL
  UNION SELECT tail_system, tail_code FROM relation_rows
  UNION SELECT head_system, head_code FROM relation_rows
)
SELECT system || ':' || code AS key, system, code, coalesce(min(title), code) AS title
FROM used LEFT JOIN titles USING (system, code) GROUP BY system, code;
