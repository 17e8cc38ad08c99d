"""A UMLS release."""
