"""What the convolutions take from PyG. Import this where it is used: it takes about 3 seconds."""

import warnings

with warnings.catch_warnings(action="ignore", category=FutureWarning):  # of its torch.jit.script
    from torch_geometric.nn.conv.gcn_conv import gcn_norm
    from torch_geometric.utils import add_self_loops, remove_self_loops, softmax

__all__ = ["add_self_loops", "gcn_norm", "remove_self_loops", "softmax"]
