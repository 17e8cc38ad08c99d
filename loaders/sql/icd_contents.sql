-- What the visits of an ICD-coded dataset hold, from `code_rows`, `orders` and `titles`.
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
