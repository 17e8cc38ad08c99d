// Delete codes that linking derived and nothing needs any more.
UNWIND $rows AS row
MATCH (code:Code {system: row[0], code: row[1]})
DETACH DELETE code
