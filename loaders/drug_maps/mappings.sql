-- The distinct rows of all the drug maps.
CREATE OR REPLACE TABLE mappings AS
SELECT DISTINCT concat(ndc, '|', rxcui, '|', atc4) AS key, key AS id, * FROM entries;
