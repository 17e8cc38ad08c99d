-- The rows that are not about a patient or a stay. An id that no admission has names no visit.
CREATE VIEW meds_events AS
SELECT e.patient, spans.id AS visit, at_latest(time) AS time, kind, system, tidied(system, cell) AS code,
       name, value,
       CASE WHEN e.code IS NULL THEN 'no code' WHEN kind IS NULL THEN 'no pattern for its code'
            WHEN kind = 'ignore' THEN 'ignored by its pattern' END AS reason
FROM meds_rows e LEFT JOIN spans ON spans.id = e.visit
WHERE kind IS NULL OR kind IN ('diagnosis', 'procedure', 'drug', 'lab', 'ignore');
