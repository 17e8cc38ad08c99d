"""A user's own plain tables."""
