-- The results on the staged and on the stored edges, as rows again.
CREATE TABLE lab_rows AS
WITH edges AS (FROM measured UNION ALL BY NAME FROM old_measured)
SELECT tail, head, time, NULL::DOUBLE AS value, count AS total FROM edges
UNION ALL SELECT tail, head, time + to_seconds(unnest("seconds")), unnest("values"), count FROM edges;
