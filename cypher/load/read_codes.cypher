// The codes on which a dataset has left its $name.
MATCH (code:Code) WHERE code[$name] IS NOT NULL
RETURN collect([code.system + ':' + code.code, code.system, code.code, code[$name]]) AS rows
