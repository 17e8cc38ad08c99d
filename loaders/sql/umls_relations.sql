-- A row says that CUI2 is the REL, or RELA, of CUI1. Each fact has a second, mirrored row.
CREATE TABLE left_out AS SELECT DISTINCT sab FROM mrconso EXCEPT FROM chosen;

CREATE TABLE relation_rows AS
SELECT cui1, cui2, rel, coalesce(rela, '') AS rela, sab,
       CASE WHEN sab IS NULL OR rel IS NULL OR cui2 IS NULL THEN 'incomplete row'
            WHEN if(getvariable('every_source'), sab IN (FROM left_out), sab NOT IN (FROM chosen))
            THEN 'source not chosen or not English'
            WHEN suppress <> 'N' THEN 'suppressed or obsolete'
            WHEN rel = 'SIB' THEN 'siblings'
            WHEN cui1 = cui2 THEN 'links a concept to itself'
            WHEN cui1 NOT IN (FROM cuis) OR cui2 NOT IN (FROM cuis) THEN 'concept not loaded' END AS reason
FROM mrrel;

-- Two kinds of relation mirror each other when one's pairs are the other's, reversed. Sums of
-- hashes show that in one pass, with no need of MRDOC. The wording that reads forwards is kept.
CREATE TABLE turned AS
WITH kinds AS (
  SELECT sab, rel, coalesce(rela, '') AS rela,
         sum(hash(cui1 || cui2)::HUGEINT) AS forwards, sum(hash(cui2 || cui1)::HUGEINT) AS backwards
  FROM mrrel WHERE rel NOT IN ('PAR', 'CHD', 'SIB') GROUP BY ALL
), ranked AS (
  SELECT *, (rel IN ('RB', 'AQ'), NOT regexp_matches(rela, '(^|_)has_'),
             regexp_matches(rela, '^inverse_|_(of|by|from)$'), rela) AS precedence
  FROM kinds
), mirrors AS (
  SELECT a.sab, a.rel, a.rela, b.rel AS new_rel, b.rela AS new_rela, b.precedence <= a.precedence AS turns
  FROM ranked a JOIN ranked b ON a.sab = b.sab AND a.forwards = b.backwards
  WHERE b.rel = CASE a.rel WHEN 'RB' THEN 'RN' WHEN 'RN' THEN 'RB'
                           WHEN 'AQ' THEN 'QB' WHEN 'QB' THEN 'AQ' ELSE a.rel END
  QUALIFY count(*) OVER (PARTITION BY a.sab, a.rel, a.rela) = 1
)
SELECT * EXCLUDE (turns) FROM mirrors WHERE turns;

-- DuckDB cannot spill lists to disk while it gathers them, so a fact's sources are gathered as bits.
CREATE TABLE bits AS
SELECT sab, if(place < 128, 1::UHUGEINT << (place % 128)::UHUGEINT, 0::UHUGEINT) AS low,
       CASE WHEN place >= 128 THEN 1::UHUGEINT << (place - 128)::UHUGEINT ELSE 0::UHUGEINT END AS high
FROM (SELECT sab, row_number() OVER (ORDER BY sab) - 1 AS place
      FROM (SELECT DISTINCT sab FROM relation_rows WHERE reason IS NULL));

CREATE TABLE facts AS
WITH oriented AS (
  SELECT *, rel = 'PAR' OR (new_rel IS NOT NULL
            AND (new_rel <> rel OR new_rela <> rela OR cui1 < cui2)) AS turn
  FROM relation_rows LEFT JOIN turned USING (sab, rel, rela) JOIN bits USING (sab)
  WHERE reason IS NULL
)
SELECT if(turn, cui1, cui2) AS tail, if(turn, cui2, cui1) AS head,
       CASE WHEN rel NOT IN ('PAR', 'CHD') THEN coalesce(new_rel, rel) END AS rel,
       CASE WHEN rel NOT IN ('PAR', 'CHD') THEN nullif(coalesce(new_rela, rela), '') END AS rela,
       bit_or(low) AS low, bit_or(high) AS high
FROM oriented GROUP BY 1, 2, 3, 4;

CREATE TABLE source_sets AS
SELECT f.low, f.high, list_sort(list(sab)) AS sources
FROM (SELECT DISTINCT low, high FROM facts) f JOIN bits b ON (f.low & b.low) | (f.high & b.high) > 0
GROUP BY f.low, f.high;

CREATE VIEW isa AS SELECT tail, head, sources FROM facts JOIN source_sets USING (low, high) WHERE rel IS NULL;
CREATE VIEW related AS
SELECT tail, head, rel, rela, sources FROM facts JOIN source_sets USING (low, high) WHERE rel IS NOT NULL;
