"""Generated data, and the whole path run on it."""
