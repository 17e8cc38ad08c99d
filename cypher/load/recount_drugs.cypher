// Total the orders of a dataset's drugs with the ids $rows.
UNWIND $rows AS key
MATCH (drug:Drug {dataset: $source, id: key})<-[edge:PRESCRIBED {load: $source}]-()
WITH drug, sum(edge.orders) AS orders, sum(edge.main) AS main
SET drug.orders = orders, drug.main = main
