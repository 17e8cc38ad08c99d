-- The columns that a reader may give. A row with a reason is dropped. See contract.py.
CREATE TABLE patient_columns (patient TEXT, sex TEXT, birth TIMESTAMP, death TIMESTAMP, race TEXT,
                              split TEXT, reason TEXT);
CREATE TABLE visit_columns (patient TEXT, visit TEXT, admitted TIMESTAMP, discharged TIMESTAMP,
                            died BOOLEAN, age INTEGER, type TEXT, site TEXT, episode TEXT,
                            flags TEXT[], reason TEXT);
CREATE TABLE event_columns (row BIGINT, patient TEXT, visit TEXT, time TIMESTAMP, known TIMESTAMP,
                            kind TEXT, system TEXT, code TEXT, name TEXT, value DOUBLE, rank INTEGER,
                            ndc TEXT, route TEXT, main BOOLEAN, reason TEXT);
CREATE TABLE note_columns (row BIGINT, id TEXT, patient TEXT, visit TEXT, time TIMESTAMP,
                           category TEXT, text TEXT, reason TEXT);

-- What a reader inserts into itself.
CREATE TABLE titles (system TEXT, code TEXT, title TEXT);
CREATE TABLE relation_rows (tail_system TEXT, tail_code TEXT, rela TEXT, head_system TEXT, head_code TEXT);

-- What is kept of the rows.
CREATE TABLE stays (patient TEXT, id TEXT, place BIGINT, admitted TIMESTAMP, discharged TIMESTAMP,
                    died BOOLEAN, age INTEGER, type TEXT, site TEXT, episode TEXT, flags TEXT[]);
CREATE TABLE days (patient TEXT, visit TEXT, time TIMESTAMP);
CREATE TABLE coded_rows (kind TEXT, visit TEXT, system TEXT, code TEXT, rank INTEGER, time TIMESTAMP);
CREATE TABLE order_rows (visit TEXT, system TEXT, code TEXT, ndc TEXT, atc TEXT, name TEXT,
                         route TEXT, start TIMESTAMP, main BOOLEAN);
CREATE TABLE lab_rows (tail TEXT, head TEXT, time TIMESTAMP, value DOUBLE, total BIGINT);
CREATE TABLE other_codes (system TEXT, code TEXT);  -- of lab tests and drug classes
CREATE TABLE notes (key TEXT, dataset TEXT, id TEXT, category TEXT, time TIMESTAMP, text TEXT);
CREATE TABLE has_note (tail TEXT, head TEXT);

CREATE MACRO dataset() AS getvariable('dataset');
CREATE MACRO is_outpatient(flags) AS list_contains(flags, 'outpatient');
