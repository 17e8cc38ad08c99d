-- The patients and visits of one clinical dataset. `stays` brings the flags that need its source.
CREATE OR REPLACE MACRO dataset() AS getvariable('dataset');

CREATE OR REPLACE TABLE ordered AS
SELECT *, (row_number() OVER history - 1)::INTEGER AS position, lead(id) OVER history AS next,
       admitted < max(discharged) OVER (history ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
       OR lead(admitted) OVER history < discharged AS overlap
FROM stays
WINDOW history AS (PARTITION BY patient ORDER BY admitted, discharged, place, id);

CREATE OR REPLACE TABLE patients AS SELECT id AS key, dataset() AS dataset, * FROM people;

CREATE OR REPLACE TABLE visits AS
SELECT id AS key, dataset() AS dataset, id, position, admitted, discharged, died, age, type,
       flagged(discharged < admitted, 'negative-stay') || flagged(overlap, 'overlap') || flags AS flags
FROM ordered;

CREATE OR REPLACE VIEW had_visit AS SELECT patient AS tail, id AS head FROM ordered;
CREATE OR REPLACE VIEW next_visit AS
SELECT id AS tail, next AS head FROM ordered WHERE next IS NOT NULL;
