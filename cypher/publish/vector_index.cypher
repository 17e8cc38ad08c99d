// The index of one run's vectors, which Neo4j fills in the background. The label is the run's own.
CREATE VECTOR INDEX kgtool_<<label>> IF NOT EXISTS FOR (embedding:<<label>>) ON embedding.vector
