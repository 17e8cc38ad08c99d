-- The notes that are kept, with their text.
INSERT INTO notes
SELECT f.id, dataset(), f.id, f.category, time, text FROM note_file JOIN note_facts f USING (row);

INSERT INTO has_note SELECT visit, id FROM note_facts;
