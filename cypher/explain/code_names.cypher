// The names of the codes with the $keys, such as 'ICD9CM:428'.
UNWIND $keys AS key
MATCH (code:Code {system: split(key, ':')[0], code: split(key, ':')[1]})
RETURN key, coalesce(code.name, key) AS name
