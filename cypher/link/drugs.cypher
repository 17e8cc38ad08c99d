// Every loaded drug, with the classes that it has now.
MATCH (drug:Drug) WHERE drug.load IS NOT NULL
RETURN id(drug) AS id, drug.ndc AS ndc, drug.name AS name, drug.route AS route, drug.atc AS atc,
       drug.rxcui AS rxcui, drug.code AS code, drug.dataset AS dataset,
       COLLECT {
         MATCH (drug)-[edge:CLASSIFIED_AS {load: 'link'}]->(class)
         RETURN [class.system, class.code, edge.via] ORDER BY class.code
       } AS classes
