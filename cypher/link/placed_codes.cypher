// The codes that UMLS places in a tree, by system.
MATCH (code:Code)-[:CHILD_OF {load: 'umls'}]->()
RETURN code.system AS system, collect(code.code) AS codes
