"""The graph into a folder of tensors."""
