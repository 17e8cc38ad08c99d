// Search by name. It is made with the first run, since it would slow the loading of UMLS.
CREATE FULLTEXT INDEX kgtool_names IF NOT EXISTS FOR (node:Concept|Code) ON EACH [node.name, node.synonyms]
