// The index of one run's vectors, which Neo4j fills in the background. Vector is the run's own label.
CREATE VECTOR INDEX kgtool_Vector IF NOT EXISTS FOR (embedding:Vector) ON embedding.vector
