"""The OMOP Common Data Model, and Athena's vocabulary."""
