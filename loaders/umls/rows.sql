-- Which atoms, types and definitions take part. A row with a reason is dropped.
CREATE TABLE chosen AS SELECT unnest(getvariable('chosen')) AS sab;

CREATE VIEW atom_rows AS
SELECT *, ts = 'P' AND stt = 'PF' AND ispref = 'Y' AS preferred,
          CASE WHEN lat IS DISTINCT FROM 'ENG' THEN 'not English'
               WHEN sab IS NULL OR sab NOT IN (FROM chosen) THEN 'source not chosen'
               WHEN suppress <> 'N' THEN 'suppressed or obsolete'
               WHEN cui IS NULL OR str IS NULL THEN 'no concept or name' END AS reason
FROM mrconso;

CREATE TABLE cuis AS SELECT DISTINCT cui FROM atom_rows WHERE reason IS NULL;

CREATE TABLE type_rows AS
SELECT *, CASE WHEN tui IS NULL THEN 'no type'
               WHEN cui IS NULL OR cui NOT IN (FROM cuis) THEN 'concept not loaded' END AS reason
FROM mrsty;

-- One definition a concept: MeSH's and NCI's are the most carefully written.
CREATE TABLE definition_rows AS
WITH checked AS (
  SELECT *, CASE WHEN sab NOT IN (FROM chosen) THEN 'source not chosen or not English'
                 WHEN suppress <> 'N' THEN 'suppressed or obsolete'
                 WHEN cui NOT IN (FROM cuis) THEN 'concept not loaded' END AS fault
  FROM mrdef)
SELECT cui, def, coalesce(fault, CASE WHEN row_number() OVER (
  PARTITION BY cui, fault ORDER BY sab <> 'MSH', sab <> 'NCI', sab, def) > 1
  THEN 'a further definition' END) AS reason
FROM checked;

CREATE TABLE ranks AS SELECT sab, tty, max(try_cast(rank AS INTEGER)) AS rank FROM mrrank GROUP BY ALL;

CREATE VIEW retired_rows AS
SELECT *, CASE WHEN cui1 IS NULL OR cui1 IN (FROM cuis) THEN 'concept is in use' END AS reason FROM mrcui;

-- Only a merge (SY) has a successor that means the same.
CREATE TABLE retired AS
SELECT cui1 AS key, cui1 AS cui, min(cui2) FILTER (rel = 'SY') AS successor
FROM retired_rows WHERE reason IS NULL GROUP BY cui1;

-- SNOMED CT and RxNorm get Code nodes only where a dataset uses them, so concepts list their codes.
CREATE TABLE listed_codes AS
SELECT DISTINCT cui, replace(sab, '_US', '') || ':' || code AS key FROM mrconso
WHERE sab IN ('SNOMEDCT_US', 'RXNORM') AND sab IN (FROM chosen) AND cui IN (FROM cuis)
  AND regexp_full_match(code, '\d+')
QUALIFY rank() OVER (PARTITION BY sab, code
                     ORDER BY suppress <> 'N', tty NOT IN ('PT', 'OAP', 'IN', 'SCD', 'SBD')) = 1;

CREATE TABLE concepts (key TEXT, cui TEXT, name TEXT, types TEXT[], sources TEXT[],
                       synonyms TEXT[], synonym_sources TEXT[], definition TEXT, codes TEXT[]);

-- Two kinds of relation mirror each other when one's pairs are the other's, reversed. Sums of
-- hashes show that in one pass, with no need of MRDOC.
CREATE TABLE relation_kinds AS
SELECT sab, rel, coalesce(rela, '') AS rela, bool_or(cui1 IS NULL) AS without_cui1,
       sum(hash(cui1 || cui2)::HUGEINT) AS forwards, sum(hash(cui2 || cui1)::HUGEINT) AS backwards
FROM mrrel GROUP BY ALL;
