// A run's vector index. The name ends in the run's own label.
DROP INDEX kgtool_Vector IF EXISTS
