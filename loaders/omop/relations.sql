-- Each relation is stored in both directions. The one that is kept leads from many concepts to few,
-- so that no concept brings thousands of others with it.
CREATE TABLE wordings AS
WITH sizes AS (
  SELECT relationship_id, approx_count_distinct(concept_id_1) AS tails,
         approx_count_distinct(concept_id_2) AS heads
  FROM concept_relationship_file GROUP BY relationship_id
), mirrors AS (
  SELECT relationship_id, min(reverse_relationship_id) AS mirror FROM relationship_file GROUP BY ALL
), judged AS (
  SELECT relationship_id,
         CASE relationship_id WHEN 'Subsumes' THEN 'Is a' WHEN 'Mapped from' THEN 'Maps to' ELSE mirror END AS other,
         CASE WHEN relationship_id IN ('Is a', 'Maps to') OR other IS NULL THEN false
              WHEN other IN ('Is a', 'Maps to') THEN true
              ELSE (tails, relationship_id) < (heads, other) END AS turns
  FROM sizes LEFT JOIN mirrors USING (relationship_id)
)
SELECT relationship_id, turns, as_relation(if(turns, other, relationship_id)) AS rela FROM judged;

CREATE TABLE links AS
SELECT if(turns, concept_id_2, concept_id_1) AS tail, if(turns, concept_id_1, concept_id_2) AS head, rela,
       CASE WHEN concept_id_1 IS NULL OR concept_id_2 IS NULL OR rela IS NULL THEN 'incomplete row'
            WHEN invalid_reason IS NOT NULL THEN 'no longer valid'
            WHEN concept_id_1 = concept_id_2 THEN 'links a concept to itself'
            WHEN concept_id_1 NOT IN (SELECT id FROM concepts) OR concept_id_2 NOT IN (SELECT id FROM concepts)
            THEN 'concept not in the vocabulary' END AS fault
FROM concept_relationship_file LEFT JOIN wordings USING (relationship_id);

CREATE TABLE upward AS SELECT DISTINCT tail, head FROM links WHERE fault IS NULL AND rela IN ('is_a', 'maps_to');

CREATE TABLE reached AS
WITH RECURSIVE reach(id) AS (
  SELECT id FROM concepts SEMI JOIN (
    SELECT system, code FROM coded_rows UNION SELECT system, code FROM order_rows UNION FROM other_codes
  ) USING (system, code)
  UNION SELECT head FROM upward JOIN reach ON tail = id
)
FROM reach;

CREATE VIEW link_rows AS
SELECT *, coalesce(fault, if(tail IN (FROM reached), NULL, 'not from a code in use')) AS reason FROM links;
CREATE TABLE kept_links AS SELECT DISTINCT tail, rela, head FROM link_rows WHERE reason IS NULL;

CREATE TABLE kept_concepts AS FROM concepts WHERE id IN (FROM reached UNION SELECT head FROM kept_links);
CREATE VIEW concept_rows AS
SELECT if(concept_id IN (SELECT id FROM kept_concepts), NULL, 'not related to a code in use') AS reason
FROM concept_file;

INSERT INTO titles SELECT system, code, name FROM kept_concepts;
INSERT INTO relation_rows
SELECT a.system, a.code, rela, b.system, b.code
FROM kept_links JOIN kept_concepts a ON a.id = tail JOIN kept_concepts b ON b.id = head
WHERE (a.system, a.code) <> (b.system, b.code);
