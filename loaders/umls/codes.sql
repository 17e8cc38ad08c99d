-- The ICD and ATC codes, their meanings and their trees.
CREATE TABLE code_atoms AS
WITH atoms AS (
  -- One source holds ICD-9's diagnoses and procedures. A procedure has two digits before the dot.
  SELECT *, if(sab = 'ICD9CM' AND regexp_matches(code, '^\d\d([.-]|$)'), 'ICD9PROC', sab) AS system
  FROM mrconso
  WHERE sab IN ('ICD9CM', 'ICD10CM', 'ICD10PCS', 'ATC') AND sab IN (FROM chosen)
    AND code <> 'NOCODE' AND lat = 'ENG' AND str IS NOT NULL
)
SELECT system || ':' || code AS key, system, code, sab, cui, aui, str, suppress,
       -- Entry terms and short forms may belong to other concepts than the code's own.
       rank() OVER (PARTITION BY system, code
                    ORDER BY suppress = 'O', tty NOT IN ('PT', 'HT', 'IN'), suppress <> 'N') = 1 AS best
FROM atoms;

CREATE TABLE codes AS
SELECT key, system, code, arg_min(str, (aui, str)) AS name, arg_min(str, (aui, str)) AS umls_name
FROM code_atoms WHERE best GROUP BY key, system, code;

CREATE TABLE means AS
SELECT DISTINCT key AS tail, cui AS head
FROM code_atoms WHERE best AND cui IN (FROM cuis);

-- Parents are read between atoms, because one concept can carry a heading and its child.
CREATE TABLE parents AS
WITH links AS (
  SELECT sab, if(rel = 'PAR', cui1, cui2) AS child, if(rel = 'PAR', aui1, aui2) AS child_atom,
              if(rel = 'PAR', cui2, cui1) AS parent, if(rel = 'PAR', aui2, aui1) AS parent_atom
  FROM mrrel WHERE rel IN ('PAR', 'CHD') AND sab IN ('ICD9CM', 'ICD10CM', 'ICD10PCS', 'ATC')
)
SELECT c.key AS tail, arg_max(p.key, (starts_with(c.code, p.code), length(p.code), p.code)) AS head
FROM links
JOIN code_atoms c ON c.sab = links.sab AND c.cui = child
JOIN code_atoms p ON p.sab = links.sab AND p.cui = parent
WHERE coalesce(c.aui = child_atom, c.best) AND coalesce(p.aui = parent_atom, p.best)
  AND c.system = p.system AND (NOT starts_with(p.code, c.code) OR p.code LIKE '%-%') AND p.key <> c.key
GROUP BY c.key;

-- A code in a cycle gets no parent here, and so is placed by its prefix when the graph is linked.
CREATE TABLE child_of AS
WITH RECURSIVE rooted(key) AS (
  SELECT key FROM codes WHERE key NOT IN (SELECT tail FROM parents)
  UNION ALL SELECT tail FROM parents JOIN rooted ON head = key
)
SELECT tail, head FROM parents WHERE tail IN (FROM rooted);
