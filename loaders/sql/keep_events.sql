-- The events of one file that have no reason to be dropped.
CREATE OR REPLACE VIEW kept_events AS FROM event_rows WHERE reason IS NULL;

INSERT INTO days SELECT day_of, visit, min(day_time) FROM kept_events WHERE day_of IS NOT NULL GROUP BY ALL;
INSERT INTO titles
SELECT DISTINCT system, code, name FROM kept_events WHERE code IS NOT NULL AND name IS NOT NULL;

INSERT INTO coded_rows
SELECT kind, visit, system, code, rank, time FROM kept_events WHERE kind IN ('diagnosis', 'procedure');
-- An NDC or a name stands for a drug itself, and is no code.
INSERT INTO order_rows
SELECT visit, system, if(system IN ('NDC', 'NAME'), NULL, code), if(system = 'NDC', code, ndc),
       if(system = 'ATC', left(code, 5), NULL), if(system = 'NAME', coalesce(code, name), name),
       route, time, coalesce(main, true)
FROM kept_events WHERE kind = 'drug';
INSERT INTO lab_rows
SELECT visit, system || ':' || code, time, value, NULL FROM kept_events WHERE kind = 'lab';
INSERT INTO other_codes SELECT DISTINCT system, code FROM kept_events WHERE kind = 'lab';

DROP TABLE event_rows;
