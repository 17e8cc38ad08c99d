"""Tables as users save them: folders, archives, formats and times."""
