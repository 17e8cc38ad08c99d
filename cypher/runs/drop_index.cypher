// A run's vector index. The label is the run's own.
DROP INDEX kgtool_<<label>> IF EXISTS
