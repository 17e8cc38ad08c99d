// What stands for the ingredients of the drug classes with the ids $nodes: the codes under each,
// their concepts, and other systems' codes for those concepts. A row is a class and one such node.
UNWIND $nodes AS wanted
MATCH (class:Code)<-[:CHILD_OF*1..3]-(below:Code) WHERE id(class) = wanted
CALL (below) {
  RETURN below AS ingredient
  UNION MATCH (below)-[:MEANS]->(ingredient:Concept) RETURN ingredient
  UNION MATCH (below)-[:MEANS]->()<-[:MEANS]-(ingredient:Code) WHERE ingredient.system <> below.system
        RETURN ingredient
}
RETURN collect(DISTINCT [wanted, id(ingredient)]) AS rows
