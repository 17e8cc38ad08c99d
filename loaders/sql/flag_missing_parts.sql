-- For each visit, which of the `flags` say that it was never loaded with that part of the dataset.
-- The files hold the parts in `given`, and are the first to bring those in `gained`.
CREATE TABLE missing_parts AS
WITH each_visit AS (
  SELECT key, new.key IS NOT NULL AS in_files, old.flags AS old_flags,
         old.key IS NOT NULL AND (new.key IS NULL OR key IN (FROM same_visits)) AS in_graph
  FROM visits new FULL JOIN old_visits old USING (key)
)
SELECT key AS visit, list(flag ORDER BY flag) AS missing
FROM each_visit, (SELECT unnest(getvariable('flags')::TEXT[]) AS flag)
WHERE NOT (in_files AND list_contains(getvariable('given')::TEXT[], flag))
  AND (NOT in_graph OR list_contains(old_flags || getvariable('gained')::TEXT[], flag))
GROUP BY key;
