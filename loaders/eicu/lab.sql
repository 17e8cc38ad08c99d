-- A result is known once it is entered or revised.
CREATE OR REPLACE VIEW eicu_events AS
SELECT patient, visit, after(admitted, greatest(labresultoffset, labresultrevisedoffset)) AS time,
       'lab' AS kind, 'EICU_LAB' AS system, labname AS code, labresult AS value
FROM in_stays;
