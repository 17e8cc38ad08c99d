-- The notes that are kept, with their text.
INSERT INTO notes
SELECT f.id, dataset(), f.id, f.category, f.time, text FROM given JOIN note_facts f USING (row);

INSERT INTO has_note SELECT visit, id FROM note_facts;
INSERT INTO days SELECT patient, visit, day_time FROM note_rows WHERE reason IS NULL AND day_time IS NOT NULL;
