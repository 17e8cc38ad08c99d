-- The patients and visits of one clinical dataset.
CREATE MACRO dataset() AS getvariable('dataset');

CREATE TABLE ordered AS
SELECT *, (row_number() OVER history - 1)::INTEGER AS position, lead(id) OVER history AS next,
       admitted < max(discharged) OVER (history ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
       OR lead(admitted) OVER history < discharged AS overlap
FROM stays
WINDOW history AS (PARTITION BY patient ORDER BY admitted, discharged, place, id);

CREATE TABLE patients AS SELECT id AS key, dataset() AS dataset, * FROM people;

CREATE TABLE visits AS
SELECT id AS key, dataset() AS dataset, id, position, admitted, discharged, died, age, type,
       list_filter([if(discharged < admitted, 'negative-stay', NULL), if(overlap, 'overlap', NULL),
                    if(donor, 'organ-donor', NULL), if(newborn, 'newborn', NULL)],
                   lambda flag: flag IS NOT NULL) AS flags
FROM ordered;

CREATE VIEW had_visit AS SELECT patient AS tail, id AS head FROM ordered;
CREATE VIEW next_visit AS
SELECT id AS tail, next AS head FROM ordered WHERE next IS NOT NULL;
