-- An end's key is its CUI, or its system and its code as printed. A malformed one has none.
CREATE TABLE ends AS
WITH parts AS (
  SELECT cell, nullif(regexp_extract(upper(cell), '^(?:(?:UMLS|CUI) *: *)?(C\d+)$', 1), '') AS cui,
         if(cui IS NULL AND contains(cell, ':'), systems.system, NULL) AS system,
         tidied(systems.system, as_name(cell[strpos(cell, ':') + 1:])) AS written,
         is_icd(systems.system) AND regexp_full_match(written, '\w{2,4}-\w{2,4}(\.\d+)?') AS is_range,
         if(is_range, written, printed(systems.system, written)) AS code
  FROM cells LEFT JOIN systems ON prefix = split_part(cell, ':', 1) WHERE cell IS NOT NULL
)
SELECT cell, system, code,
       coalesce(cui, if(well_formed(system, code) IS FALSE AND NOT is_range, NULL, system || ':' || code)) AS key
FROM parts;

CREATE TABLE edge_rows AS
SELECT a.key AS tail, b.key AS head, as_relation(relation) AS rela,
       CASE WHEN source IS NULL OR target IS NULL OR rela IS NULL THEN 'incomplete row'
            WHEN tail IS NULL OR head IS NULL THEN 'malformed end'
            WHEN tail = head THEN 'links an end to itself' END AS reason
FROM relation_file LEFT JOIN ends a ON a.cell = source LEFT JOIN ends b ON b.cell = target;

CREATE TABLE related AS SELECT DISTINCT tail, head, rela FROM edge_rows WHERE reason IS NULL;
CREATE TABLE used_ends AS FROM ends WHERE key IN (SELECT tail FROM related UNION SELECT head FROM related);
CREATE TABLE codes AS SELECT DISTINCT key, system, code, code AS title FROM used_ends WHERE system IS NOT NULL;
