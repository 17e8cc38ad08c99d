// An explanation in place of any earlier one with its $id. Its $nodes are its own, so Browser draws
// the $edges and no others; each is tied to the concept, code, visit or note that it stands for.
MATCH (run:Run {id: $run})
CALL () { MATCH (old:Evidence {explanation: $id}) DETACH DELETE old }
CALL () { MATCH (old:Explanation {id: $id}) DETACH DELETE old }
CREATE (run)-[:EXPLAINED]->(explanation:Explanation {id: $id, run: $run})
SET explanation += $facts
WITH explanation
CALL () {
  UNWIND $nodes AS row
  CREATE (evidence:Evidence {explanation: $id})
  SET evidence += row, evidence:$(row.kind)
  WITH evidence, row, split(row.key, ':')[0] AS system
  CALL (evidence, row, system) {
    MATCH (real:Concept {cui: row.key}) RETURN real
    UNION MATCH (real:Code {system: system, code: substring(row.key, size(system) + 1)}) RETURN real
    UNION MATCH (real:Visit {dataset: $dataset, id: row.key}) WHERE row.kind = 'Stay' RETURN real
    UNION MATCH (real:Note {dataset: $dataset, id: row.key}) WHERE row.kind = 'Passage' RETURN real
  }
  CREATE (evidence)-[:ABOUT]->(real)
}
WITH explanation, [explanation] + COLLECT {
  MATCH (evidence:Evidence {explanation: $id}) RETURN evidence ORDER BY evidence.number
} AS nodes
UNWIND $edges AS row
WITH nodes[row.tail] AS tail, nodes[row.head] AS head, row
CREATE (tail)-[edge:$(row.type)]->(head)
SET edge += row.facts
