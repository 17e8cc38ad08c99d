-- Leave out the staged notes that their visit has already. One may bring the time that it lacked.
CREATE TABLE matched_notes AS
SELECT new.id AS staged, old.id AS id, old.time AS known, new.time AS time
FROM (FROM notes JOIN has_note ON head = key) new
JOIN (FROM old_notes JOIN old_has_note ON head = key) old
  ON new.tail = old.tail AND new.text = old.text AND new.category IS NOT DISTINCT FROM old.category
WHERE coalesce(new.time = old.time, true);

CREATE TABLE newly_timed AS
SELECT id, min(time) AS time FROM matched_notes WHERE known IS NULL AND time IS NOT NULL GROUP BY id;

DELETE FROM notes WHERE id IN (SELECT staged FROM matched_notes);
DELETE FROM has_note WHERE head IN (SELECT staged FROM matched_notes);

-- Rename those whose ids the graph has given to notes of other visits.
CREATE TABLE taken AS
SELECT head AS id, head || '~' || new.tail AS renamed
FROM has_note new JOIN old_has_note_by_head old USING (head) WHERE new.tail <> old.tail;

UPDATE notes SET key = renamed, id = renamed FROM taken WHERE notes.id = taken.id;
UPDATE has_note SET head = renamed FROM taken WHERE head = taken.id;
