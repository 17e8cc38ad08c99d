"""Notes into concepts with polarity."""
