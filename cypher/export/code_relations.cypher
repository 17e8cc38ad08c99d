// Part of relations.cypher: the relations that have a code at either end, and the parents in OMOP's
// vocabulary.
+ COLLECT {
  CALL (node) {
    MATCH (:Concept {cui: node[0]})-[tie:RELATED]<<arrow>>(other:Code) RETURN tie, other
    UNION
    MATCH (:Concept {cui: node[0]})<-[:MEANS]-(:Code)-[tie:RELATED|CHILD_OF]<<arrow>>(other:Code|Concept)
    RETURN tie, other
    UNION
    MATCH (:Code {system: node[1], code: node[2]})-[tie:RELATED|CHILD_OF]<<arrow>>(other:Code|Concept)
    RETURN tie, other
  }
  WITH other WHERE tie:RELATED OR NOT tie.load IN ['umls', 'link']
  WITH other, COLLECT { MATCH (other)-[:MEANS]->(meaning:Concept) RETURN meaning.cui ORDER BY meaning.cui } AS cuis
  RETURN coalesce(other.cui, head(cuis), other.system + ':' + other.code)
}
