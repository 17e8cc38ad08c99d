-- A row says that CUI2 is the REL, or RELA, of CUI1. Each fact has a second, mirrored row.
-- Of two kinds that mirror each other, the wording that reads forwards is kept.
CREATE TABLE turned AS
WITH ranked AS (
  SELECT *, (rel IN ('RB', 'AQ'), NOT regexp_matches(rela, '(^|_)has_'),
             regexp_matches(rela, '^inverse_|_(of|by|from)$'), rela) AS precedence
  FROM relation_kinds WHERE rel NOT IN ('PAR', 'CHD', 'SIB')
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
      FROM (SELECT DISTINCT sab FROM relation_kinds WHERE sab IS NOT NULL));

-- All that follows from a row's kind alone. An ISA has no wording.
CREATE TABLE kinds AS
WITH left_out AS (SELECT DISTINCT sab FROM mrconso EXCEPT FROM chosen)
SELECT sab, rel, rela, low, high,
       if(getvariable('every_source'), sab IN (FROM left_out), sab NOT IN (FROM chosen)) AS unwanted,
       rel = 'PAR' OR coalesce(new_rel <> rel OR new_rela <> rela, false) AS turns,
       coalesce(new_rel = rel AND new_rela = rela, false) AS is_symmetric,
       CASE WHEN rel NOT IN ('PAR', 'CHD') THEN coalesce(new_rel, rel) END AS kept_rel,
       CASE WHEN rel NOT IN ('PAR', 'CHD') THEN nullif(coalesce(new_rela, rela), '') END AS kept_rela,
       dense_rank() OVER (ORDER BY kept_rel, kept_rela)::INTEGER AS wording
FROM relation_kinds LEFT JOIN turned USING (sab, rel, rela) JOIN bits USING (sab);

CREATE TYPE relation_reason AS ENUM ('concept not loaded', 'incomplete row', 'links a concept to itself',
  'siblings', 'source not chosen or not English', 'suppressed or obsolete');

-- The one pass over all rows: one row for each fact, and one for each reason to drop.
CREATE TABLE merged AS
WITH judged AS (
  SELECT cui1, cui2, wording, low, high, turns OR (is_symmetric AND cui1 < cui2) AS turn,
         CASE WHEN r.sab IS NULL OR r.rel IS NULL OR cui2 IS NULL THEN 'incomplete row'::relation_reason
              WHEN unwanted THEN 'source not chosen or not English'::relation_reason
              WHEN suppress <> 'N' THEN 'suppressed or obsolete'::relation_reason
              WHEN r.rel = 'SIB' THEN 'siblings'::relation_reason
              WHEN cui1 = cui2 THEN 'links a concept to itself'::relation_reason
              WHEN cui1 NOT IN (FROM cuis) OR cui2 NOT IN (FROM cuis)
              THEN 'concept not loaded'::relation_reason END AS reason
  FROM mrrel r LEFT JOIN kinds k ON r.sab = k.sab AND r.rel = k.rel AND coalesce(r.rela, '') = k.rela
)
SELECT reason, CASE WHEN reason IS NULL THEN if(turn, cui1, cui2) END AS tail,
       CASE WHEN reason IS NULL THEN if(turn, cui2, cui1) END AS head,
       wording, bit_or(low) AS low, bit_or(high) AS high, count(*) AS rows
FROM judged GROUP BY 1, 2, 3, 4;

CREATE VIEW facts AS FROM merged WHERE reason IS NULL;

CREATE TABLE source_sets AS
SELECT f.low, f.high, list_sort(list(sab)) AS sources
FROM (SELECT DISTINCT low, high FROM facts) f JOIN bits b ON (f.low & b.low) | (f.high & b.high) > 0
GROUP BY f.low, f.high;

CREATE VIEW worded AS
SELECT tail, head, rel, rela, sources FROM facts JOIN source_sets USING (low, high)
JOIN (SELECT DISTINCT wording, kept_rel AS rel, kept_rela AS rela FROM kinds) USING (wording);

CREATE VIEW isa AS SELECT tail, head, sources FROM worded WHERE rel IS NULL;
CREATE VIEW related AS FROM worded WHERE rel IS NOT NULL;
