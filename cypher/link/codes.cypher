// The codes that UMLS does not place in a tree, and any that an earlier linking touched. Each has
// what the loads call it, in the order of $naming. A dataset's vocabulary may place a code too.
MATCH (code:Code)
WITH code, COLLECT { MATCH (code)-[edge:CHILD_OF]->() WHERE edge.load <> 'link' RETURN edge.load } AS placers,
     COLLECT { MATCH (code)-[:CHILD_OF {load: 'link'}]->(parent) RETURN parent.code } AS parents
WHERE NOT 'umls' IN placers OR code.derived OR parents <> []
WITH [
  code.system, code.code, code.name, code.derived, [key IN $naming WHERE code[key] IS NOT NULL | code[key]],
  code.umls_name IS NOT NULL, placers <> [], parents,
  CASE WHEN code.derived THEN EXISTS { (code)-[edge]-() WHERE edge.load IS NULL } END
] AS row
RETURN collect(row) AS rows
