"""Files into checked tables, with a count of every row dropped and why."""
