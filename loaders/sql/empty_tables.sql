-- The tables that a dataset's reader inserts into. A row with a reason is dropped.
CREATE TABLE titles (system TEXT, code TEXT, title TEXT);
CREATE TABLE code_rows (kind TEXT, visit TEXT, system TEXT, cell TEXT, code TEXT, rank INTEGER, reason TEXT);
CREATE TABLE order_rows (visit TEXT, ndc TEXT, name TEXT, route TEXT, start TIMESTAMP, main BOOLEAN, reason TEXT);
CREATE VIEW orders AS SELECT *, NULL::TEXT AS atc FROM order_rows WHERE reason IS NULL;
CREATE TABLE notes (key TEXT, dataset TEXT, id TEXT, category TEXT, time TIMESTAMP, text TEXT);
CREATE TABLE has_note (tail TEXT, head TEXT);

-- Why a row cannot belong to its visit, given the patient that `stays` has for that visit.
CREATE MACRO visit_fault(subject_id, hadm_id, patient) AS
  CASE WHEN subject_id IS NULL THEN 'no id'
       WHEN hadm_id IS NULL THEN 'not part of a visit'
       WHEN patient IS NULL THEN 'unknown visit'
       WHEN patient <> subject_id THEN 'visit of another patient' END;
