// The nodes with one label that a load made. Loads share codes, and each leaves its $name on them.
MATCH (n:<<label>>)
WHERE n.load = $source OR n[$name] IS NOT NULL
RETURN collect(id(n)) AS ids
