// For each of the $codes, as [system, code, in use], the codes of other systems that say the same, with
// their node ids: they share a concept, a mapping joins them, or both map to one code of a third
// system. A category that is in use and has no mapping also has those of the codes under it.
UNWIND $codes AS wanted
MATCH (code:Code {system: wanted[0], code: wanted[1]})
WITH wanted, code, COLLECT {
  MATCH (code)-[:MEANS]->()<-[:MEANS]-(other:Code) RETURN other
  UNION MATCH (code)-[tie:RELATED]-(other:Code) WHERE tie.rela IN $same RETURN other
  UNION MATCH (code)-[tie:RELATED]->(third:Code)<-[back:RELATED]-(other:Code)
  WHERE tie.rela IN $same AND back.rela IN $same AND other.system <> third.system RETURN other
} + CASE WHEN wanted[2] AND NOT EXISTS { (code)-[tie:RELATED]-() WHERE tie.rela IN $same } THEN COLLECT {
  MATCH (code)<-[:CHILD_OF*1..3]-()-[tie:RELATED]-(other:Code) WHERE tie.rela IN $same RETURN other
} ELSE [] END AS others
RETURN collect([
  wanted[0] + ':' + wanted[1], id(code),
  [other IN others WHERE other.system <> code.system | [other.system + ':' + other.code, id(other)]]
]) AS rows
