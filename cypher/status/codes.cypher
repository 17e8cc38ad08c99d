// A dataset's own codes, the most used first, and whether UMLS gives each a concept.
MATCH (code:Code) WHERE code[$dataset + '_name'] IS NOT NULL AND code.system <> 'ATC'
RETURN code.system + ' ' + code.code AS name, EXISTS { (code)-[:MEANS]->() } AS mapped
ORDER BY COUNT { (code)<-[:DIAGNOSED]-() } + COUNT { (code)<-[:UNDERWENT]-() } DESC, name
