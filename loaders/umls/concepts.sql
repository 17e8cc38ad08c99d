-- One share of the concepts. The name is the preferred atom's, else that of the highest rank.
CREATE OR REPLACE MACRO in_share(cui) AS cui BETWEEN getvariable('first') AND getvariable('last');

INSERT INTO concepts
WITH strings AS (
  SELECT cui, str, sorted_set(list(sab)) AS sabs,
         min(if(preferred, '0', '1') || (19999 - coalesce(rank, 0)) || coalesce(aui, '')) AS precedence
  FROM atom_rows LEFT JOIN ranks USING (sab, tty)
  WHERE reason IS NULL AND in_share(cui)
  GROUP BY cui, str
), named AS (
  SELECT cui, sorted_set(flatten(list(sabs))) AS sources,
         list_sort(list({precedence: precedence, str: str, sabs: array_to_string(sabs, ',')})) AS names
  FROM strings GROUP BY cui
), typed AS (
  SELECT cui, sorted_set(list(tui)) AS types FROM type_rows
  WHERE reason IS NULL AND in_share(cui)
  GROUP BY cui
), coded AS (
  SELECT cui, list_sort(list(key)) AS codes FROM listed_codes
  WHERE in_share(cui)
  GROUP BY cui
)
SELECT cui, cui, names[1].str, coalesce(types, []), sources,
       [name.str FOR name IN names], [name.sabs FOR name IN names], def, codes
FROM named LEFT JOIN typed USING (cui) LEFT JOIN coded USING (cui)
LEFT JOIN (SELECT cui, def FROM definition_rows WHERE reason IS NULL AND in_share(cui)) USING (cui);
