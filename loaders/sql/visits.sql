-- The graph's tables for one clinical dataset.
CREATE MACRO dataset() AS getvariable('dataset');

CREATE TABLE ordered AS
SELECT *, (row_number() OVER history - 1)::INTEGER AS position, lead(id) OVER history AS next,
       admitted < max(discharged) OVER (history ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
       OR lead(admitted) OVER history < discharged AS overlap
FROM stays
WINDOW history AS (PARTITION BY patient ORDER BY admitted, discharged, place, id);

CREATE TABLE patients AS SELECT id AS key, dataset() AS dataset, * FROM people;

CREATE TABLE visits AS
SELECT id AS key, dataset() AS dataset, id, position, admitted, discharged, died, age, type,
       list_filter([if(discharged < admitted, 'negative-stay', NULL), if(overlap, 'overlap', NULL),
                    if(donor, 'organ-donor', NULL), if(newborn, 'newborn', NULL)],
                   lambda flag: flag IS NOT NULL) AS flags
FROM ordered;

CREATE VIEW had_visit AS SELECT patient AS tail, id AS head FROM ordered;
CREATE VIEW next_visit AS
SELECT id AS tail, next AS head FROM ordered WHERE next IS NOT NULL;

CREATE TABLE coded AS
SELECT visit, system, code, min(rank) AS rank, count(*) AS count
FROM code_rows WHERE reason IS NULL GROUP BY ALL;

CREATE TABLE codes AS
SELECT system || ':' || code AS key, system, code, coalesce(min(title), code) AS title
FROM (SELECT DISTINCT system, code FROM coded) LEFT JOIN titles USING (system, code)
GROUP BY system, code;

CREATE VIEW diagnosed AS
SELECT visit AS tail, system || ':' || code AS head, rank, count
FROM coded WHERE system IN ('ICD9CM', 'ICD10CM');
CREATE VIEW underwent AS
SELECT visit AS tail, system || ':' || code AS head, rank, count
FROM coded WHERE system IN ('ICD9PROC', 'ICD10PCS');

CREATE MACRO drug_key(ndc, name, route) AS
  coalesce(ndc, '') || '|' || coalesce(route, '') || '|' || coalesce(name, '');

CREATE TABLE prescribed AS
SELECT visit AS tail, drug_key(ndc, name, route) AS head, min(start) AS start, count(*) AS orders,
       count(coalesce(ndc, atc)) AS coded, count(*) FILTER (main) AS main
FROM orders GROUP BY tail, head;

CREATE TABLE drugs AS
SELECT drug_key(ndc, name, route) AS key, dataset() AS dataset, key AS id, ndc, name, route, atc,
       count(*) AS orders, count(*) FILTER (main) AS main
FROM orders GROUP BY ndc, name, route, atc;
