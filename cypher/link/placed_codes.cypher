// The codes that a load places in a tree, by system.
MATCH (code:Code)-[edge:CHILD_OF]->() WHERE edge.load <> 'link'
RETURN code.system AS system, collect(code.code) AS codes
