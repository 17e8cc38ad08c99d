-- The concept 0 stands for none.
CREATE TABLE concepts AS
SELECT concept_id AS id, system, printed(system, concept_code) AS code, concept_name AS name,
       concept_class_id = 'ATC 4th' AS is_class
FROM concept_file JOIN vocabularies USING (vocabulary_id)
WHERE concept_id <> '0' AND system IS NOT NULL AND concept_code IS NOT NULL
QUALIFY row_number() OVER (PARTITION BY concept_id ORDER BY system, concept_code, concept_name) = 1;
