// A dataset's own codes, the most used first, and whether UMLS gives each a concept.
// Lab tests, and codes that only relations lead to, are left out.
MATCH (code:Code) WHERE code[$dataset + '_name'] IS NOT NULL AND code.system <> 'ATC'
WITH code, COUNT { (code)<-[:DIAGNOSED]-() } + COUNT { (code)<-[:UNDERWENT]-() } AS uses
WHERE uses > 0 OR EXISTS { (code)<-[:CLASSIFIED_AS]-() }
RETURN code.system + ' ' + code.code AS name, EXISTS { (code)-[:MEANS]->() } AS mapped
ORDER BY uses DESC, name
