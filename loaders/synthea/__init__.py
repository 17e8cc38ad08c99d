"""Synthea's CSV export."""
