-- The patients and visits of one dataset, from `people` and `stays`. Times in different episodes
-- cannot be compared. Only hospital stays can overlap.
CREATE OR REPLACE TABLE ordered AS
SELECT *, (row_number() OVER history - 1)::INTEGER AS position,
       if(lead(episode) OVER history <> episode, NULL, lead(id) OVER history) AS next,
       episode <> lag(episode) OVER history AS new_episode,
       NOT is_outpatient(flags) AND (
         admitted < max(discharged) OVER (alike ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
         OR lead(admitted) OVER alike < discharged) AS overlap
FROM stays
WINDOW history AS (PARTITION BY patient ORDER BY episode, admitted, discharged, place, id),
       alike AS (PARTITION BY patient, episode, is_outpatient(flags) ORDER BY admitted, discharged, place, id);

CREATE OR REPLACE TABLE patients AS SELECT id AS key, dataset() AS dataset, * FROM people;

CREATE OR REPLACE TABLE visits AS
SELECT id AS key, dataset() AS dataset, id, position, admitted, discharged, died, age, type, site, episode,
       flagged(discharged < admitted, 'negative-stay') || flagged(overlap, 'overlap')
       || flagged(new_episode, 'new-episode') || flags AS flags
FROM ordered;

CREATE OR REPLACE VIEW had_visit AS SELECT patient AS tail, id AS head FROM ordered;
CREATE OR REPLACE VIEW next_visit AS
SELECT id AS tail, next AS head FROM ordered WHERE next IS NOT NULL;
