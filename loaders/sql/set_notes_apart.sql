-- Rename the staged notes whose ids the graph has given to notes of other visits.
CREATE TABLE taken AS
SELECT head AS id, head || '~' || new.tail AS renamed
FROM has_note new JOIN old_has_note_by_head old USING (head) WHERE new.tail <> old.tail;

UPDATE notes SET key = renamed, id = renamed FROM taken WHERE notes.id = taken.id;
UPDATE has_note SET head = renamed FROM taken WHERE head = taken.id;
