// Name each code and give it its one parent. Parents come before their children in $rows.
UNWIND $rows AS row
CALL (row) {
  MERGE (code:Code {system: row.system, code: row.code})
  SET code.name = row.name, code.derived = row.derived
  WITH code
  CALL (code) { MATCH (code)-[old:CHILD_OF {load: 'link'}]->() DELETE old }
  MATCH (parent:Code {system: row.system, code: row.parent})
  CREATE (code)-[:CHILD_OF {load: 'link'}]->(parent)
}
