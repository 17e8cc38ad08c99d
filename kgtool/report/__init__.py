"""Runs, comparisons and explanations as self-contained HTML pages."""
