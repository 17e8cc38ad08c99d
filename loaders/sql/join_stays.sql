-- The staged patients' stays, from the files and from the graph. The files may fill in blanks.
-- Without times, the stored stays come first. The flags that are derived afresh are taken off.
CREATE OR REPLACE TABLE stays AS
SELECT coalesce(new.patient, tail) AS patient, id, coalesce(old.position - 1e9, place) AS place,
       least(old.admitted, new.admitted) AS admitted,
       coalesce(old.discharged, new.discharged) AS discharged, greatest(old.died, new.died) AS died,
       coalesce(old.age, new.age) AS age, coalesce(old.type, new.type) AS type,
       coalesce(old.site, new.site) AS site, coalesce(old.episode, new.episode) AS episode,
       coalesce(new.flags, list_filter(old.flags, lambda flag:
         flag NOT IN ('negative-stay', 'overlap', 'new-episode') AND flag NOT LIKE '%-not-loaded')) AS flags
FROM stays new FULL JOIN old_visits old USING (id) LEFT JOIN old_had_visit ON head = id;
