// The names of the codes with the $keys, such as 'ICD9CM:428'.
UNWIND $keys AS key
WITH key, split(key, ':')[0] AS system
MATCH (code:Code {system: system, code: substring(key, size(system) + 1)})
RETURN key, coalesce(code.name, key) AS name
