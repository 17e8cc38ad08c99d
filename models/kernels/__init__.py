"""Hand-written stand-ins for PyTorch's and PyG's operators. benchmarks/kernels.py times each."""
