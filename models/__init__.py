"""Tensors into tensors: concept embeddings, the visit encoder, heads and baselines."""
