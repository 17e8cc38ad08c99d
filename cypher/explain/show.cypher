// The explanation $id, and nothing else.
MATCH (x:Explanation {id: $id})
OPTIONAL MATCH p = (:Evidence {explanation: $id})-[:EXPLAINS|QUOTES|TIES]->()
RETURN x, p
