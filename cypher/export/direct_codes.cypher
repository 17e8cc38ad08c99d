// Part of visits.cypher: the codes that a visit has an edge of this type to, and those edges' times.
CALL (visit, epoch) {
  WITH visit WHERE '<<name>>' IN $read
  MATCH (visit)-[edge:<<type>>]->(code)
  RETURN collect(id(code)) AS <<column>>,
         collect(coalesce(duration.inSeconds(epoch, edge.time).seconds, $unknown)) AS <<times>>
}
