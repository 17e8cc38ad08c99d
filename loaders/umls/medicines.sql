-- NDC, RxNorm id or name -> ATC classes, by way of the ingredients.
CREATE TABLE substances AS
SELECT DISTINCT cui, left(code, 5) AS class FROM code_atoms
WHERE system = 'ATC' AND length(code) = 7 AND suppress <> 'O';

-- From a product towards its ingredients. A concept with a class of its own ends the walk, and a
-- combination's own class goes before those of its parts.
CREATE TABLE steps AS
WITH names(rela, inverse) AS (VALUES
  ('contains', 'contained_in'), ('tradename_of', 'has_tradename'), ('consists_of', 'constitutes'),
  ('has_ingredient', 'ingredient_of'), ('has_ingredients', 'ingredients_of'), ('form_of', 'has_form'),
  ('has_precise_ingredient', 'precise_ingredient_of'), ('has_part', 'part_of')
), rxnorm AS (
  FROM mrrel WHERE sab = 'RXNORM' AND sab IN (FROM chosen) AND cui1 <> cui2
), links AS (
  SELECT cui2 AS tail, cui1 AS head, rela FROM rxnorm JOIN names USING (rela)
  UNION SELECT cui1, cui2, names.rela FROM rxnorm JOIN names ON rxnorm.rela = inverse
)
SELECT tail, head FROM links
WHERE tail NOT IN (SELECT cui FROM substances)
QUALIFY rank() OVER (PARTITION BY tail ORDER BY
  CASE WHEN rela IN ('has_ingredients', 'has_precise_ingredient')
            AND head IN (SELECT cui FROM substances) THEN 0
       WHEN rela IN ('tradename_of', 'contains') THEN 1 ELSE 2 END) = 1;

CREATE TABLE classes AS
WITH RECURSIVE reached(cui, class) AS (
  FROM substances UNION SELECT tail, class FROM steps JOIN reached ON head = cui
)
SELECT cui, sorted_set(list(class)) AS classes FROM reached GROUP BY cui;

-- Ten bare digits do not say which part lacks its zero.
CREATE TABLE ndc_rows AS
SELECT cui, as_ndc(atv) AS ndc,
       CASE WHEN sab NOT IN (FROM chosen) THEN 'source not chosen'
            WHEN ndc IS NULL OR NOT regexp_full_match(atv, '\d{11}|\d{4,5}-\d{3,4}-\d{1,2}')
            THEN 'malformed NDC'
            WHEN cui NOT IN (SELECT cui FROM classes)
             AND cui NOT IN (SELECT cui FROM mrconso WHERE sab = 'RXNORM') THEN 'not in RxNorm' END AS reason
FROM mrsat;

CREATE TABLE medicines AS
WITH atoms AS (
  SELECT cui, min(str) FILTER (lat = 'ENG') AS name, sorted_set(list(code) FILTER (sab = 'RXNORM')) AS rxcuis,
         bool_or(sab = 'ATC' OR tty IN ('IN', 'PIN', 'MIN', 'BN')) AS is_substance
  FROM mrconso WHERE sab IN ('RXNORM', 'ATC') AND sab IN (FROM chosen) GROUP BY cui
), packages AS (
  SELECT cui, sorted_set(list(ndc)) AS ndcs FROM ndc_rows WHERE reason IS NULL GROUP BY cui
), known AS (
  FROM atoms LEFT JOIN classes USING (cui) LEFT JOIN packages USING (cui)
  WHERE classes IS NOT NULL OR ndcs IS NOT NULL
)
SELECT cui AS key, cui, known.name, rxcuis, ndcs, classes,
       CASE WHEN is_substance AND classes IS NOT NULL THEN synonyms END AS names
FROM known LEFT JOIN concepts USING (cui);
