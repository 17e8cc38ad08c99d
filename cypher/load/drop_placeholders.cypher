// Delete the placeholders that nothing needs any more.
MATCH (n:Removed) WHERE n.load IS NOT NULL AND n.was IS NOT NULL
  AND size(labels(n)) = 1 AND NOT EXISTS { (n)--() }
  AND all(name IN keys(n) WHERE name IN ['cui', 'dataset', 'id', 'load', 'was'])
CALL (n) { DELETE n } IN TRANSACTIONS OF 20000 ROWS
