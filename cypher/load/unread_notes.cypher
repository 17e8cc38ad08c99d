// Have the notes with the ids $rows read again, since their mentions carry their time.
UNWIND $rows AS key
MATCH (note:Note {dataset: $source, id: key})
REMOVE note.mention_cuis
