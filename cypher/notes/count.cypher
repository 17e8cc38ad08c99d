// How many notes the graph holds.
RETURN COUNT { (:Note) } AS notes
