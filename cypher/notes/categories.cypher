// How many notes there are of each category.
MATCH (note:Note)
RETURN toLower(coalesce(note.category, 'unknown')) AS category, count(*) AS notes
