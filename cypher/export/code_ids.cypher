// The node ids of the codes with the $keys, such as 'ICD9CM:428.0'.
UNWIND $keys AS key
MATCH (code:Code {system: split(key, ':')[0], code: split(key, ':')[1]})
RETURN collect(id(code)) AS ids
