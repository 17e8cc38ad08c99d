-- Of a visit's results for one test: the first, and each that was the highest or the lowest so far.
-- What is kept up to any time depends on no later result, as a last or a mean value would.
CREATE OR REPLACE TABLE lab_extremes AS
SELECT hash(tail) % getvariable('shares') AS share, tail, head, time, value,
       coalesce(max(total) OVER test, count(*) OVER test) AS count, min(time) OVER test AS first
FROM lab_rows
WINDOW test AS (PARTITION BY tail, head ORDER BY time, value
                ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING),
       earlier AS (PARTITION BY tail, head ORDER BY time, value
                   ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
QUALIFY count(*) OVER earlier = 0
        OR value > coalesce(max(value) OVER earlier, '-inf') OR value < min(value) OVER earlier
ORDER BY share;

DROP TABLE lab_rows;
CREATE TABLE lab_edges (tail TEXT, head TEXT, time TIMESTAMP, count BIGINT,
                        "values" DOUBLE[], "seconds" BIGINT[]);
