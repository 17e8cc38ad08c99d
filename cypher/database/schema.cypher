// Keys and indexes, one statement a line.
CREATE CONSTRAINT kgtool_marker IF NOT EXISTS FOR (n:Kgtool) REQUIRE n.format IS UNIQUE;
CREATE CONSTRAINT kgtool_load IF NOT EXISTS FOR (n:Load) REQUIRE n.source IS UNIQUE;
CREATE CONSTRAINT kgtool_concept IF NOT EXISTS FOR (n:Concept) REQUIRE n.cui IS UNIQUE;
CREATE CONSTRAINT kgtool_retired IF NOT EXISTS FOR (n:Retired) REQUIRE n.cui IS UNIQUE;
CREATE CONSTRAINT kgtool_code IF NOT EXISTS FOR (n:Code) REQUIRE (n.system, n.code) IS UNIQUE;
CREATE CONSTRAINT kgtool_medicine IF NOT EXISTS FOR (n:Medicine) REQUIRE n.cui IS UNIQUE;
CREATE CONSTRAINT kgtool_mapping IF NOT EXISTS FOR (n:Mapping) REQUIRE n.id IS UNIQUE;
CREATE CONSTRAINT kgtool_patient IF NOT EXISTS FOR (n:Patient) REQUIRE (n.dataset, n.id) IS UNIQUE;
CREATE CONSTRAINT kgtool_visit IF NOT EXISTS FOR (n:Visit) REQUIRE (n.dataset, n.id) IS UNIQUE;
CREATE CONSTRAINT kgtool_drug IF NOT EXISTS FOR (n:Drug) REQUIRE (n.dataset, n.id) IS UNIQUE;
CREATE CONSTRAINT kgtool_note IF NOT EXISTS FOR (n:Note) REQUIRE (n.dataset, n.id) IS UNIQUE;
CREATE CONSTRAINT kgtool_run IF NOT EXISTS FOR (n:Run) REQUIRE n.id IS UNIQUE;
CREATE INDEX kgtool_prediction_run IF NOT EXISTS FOR (n:Prediction) ON (n.run);
CREATE CONSTRAINT kgtool_explanation IF NOT EXISTS FOR (n:Explanation) REQUIRE n.id IS UNIQUE;
CREATE INDEX kgtool_evidence IF NOT EXISTS FOR (n:Evidence) ON (n.explanation);
