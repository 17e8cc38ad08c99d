"""The HTML pages of reports and explanations."""
