// All nodes but the marker, and all edges.
RETURN COUNT { () } - COUNT { (:Kgtool) } AS nodes, COUNT { ()-->() } AS edges
