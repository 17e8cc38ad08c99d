// A dataset's orders by drug name and by the way that the drug got a class, if it did.
MATCH (drug:Drug) WHERE drug.dataset = $dataset
RETURN coalesce(drug.name, drug.ndc, drug.code) AS name,
       coalesce(drug.ndc, drug.atc, drug.rxcui) IS NOT NULL AS coded,
       head(COLLECT {
         MATCH (drug)-[edge:CLASSIFIED_AS]->() RETURN coalesce(edge.via, 'user') AS via ORDER BY via
       }) AS via,
       sum(drug.orders) AS orders, sum(drug.main) AS main
