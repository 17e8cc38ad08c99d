// The codes with a load's $name that no load of $others has, and no drug is classed as, neither
// themselves nor through a descendant.
MATCH (code:Code) WHERE code[$name] IS NOT NULL AND none(other IN $others WHERE code[other] IS NOT NULL)
WITH code WHERE NOT EXISTS {
  MATCH (code)<-[:CHILD_OF*0..]-(below)
  WHERE any(other IN $others WHERE below[other] IS NOT NULL) OR EXISTS { (below)<-[:CLASSIFIED_AS]-() }
}
RETURN collect(code.system + ':' + code.code) AS keys
