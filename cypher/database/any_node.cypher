// One row if the graph holds anything but the bare marker.
MATCH (n) WHERE NOT n:Kgtool RETURN true AS found LIMIT 1
