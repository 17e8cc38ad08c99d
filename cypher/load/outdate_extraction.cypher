// The notes or the UMLS are about to change, so what was extracted from them no longer holds.
MATCH (load:Load {source: 'notes'})
SET load.state = 'stale'
