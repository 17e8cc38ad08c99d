-- A drug's classes are its ancestors at ATC's level 4.
CREATE TABLE ordered_concepts AS FROM concepts SEMI JOIN order_rows USING (system, code);

CREATE TABLE ancestor_rows AS
WITH joined AS (
  SELECT if(class.id IS NULL, NULL, drug.id) AS drug, if(drug.id IS NULL, NULL, class.id) AS class
  FROM concept_ancestor_file
  LEFT JOIN (FROM concepts WHERE is_class) class ON class.id = ancestor_concept_id
  LEFT JOIN ordered_concepts drug ON drug.id = descendant_concept_id
)
SELECT drug, class, count(*) AS rows, if(drug IS NULL, 'not the ATC class of a drug in use', NULL) AS reason
FROM joined GROUP BY drug, class;

CREATE TABLE drug_classes AS
SELECT d.system, d.code, c.code AS class, c.name
FROM concepts c JOIN ancestor_rows a ON c.id = a.class JOIN ordered_concepts d ON d.id = a.drug;

UPDATE order_rows SET atc = classes
FROM (SELECT system, code, array_to_string(sorted_set(list(class)), ' ') AS classes
      FROM drug_classes GROUP BY ALL) found
WHERE order_rows.system = found.system AND order_rows.code = found.code;

INSERT INTO other_codes SELECT DISTINCT 'ATC', class FROM drug_classes;
