"""The graph into a folder of tensors."""

COHORTS = ("cgl", "chet")
GRAPHS = ("umls", "icd-atc", "icd-atc-co")
PROTOCOLS = ("strict", "paper")
SAPBERT = "cambridgeltl/SapBERT-from-PubMedBERT-fulltext"
