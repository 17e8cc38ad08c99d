"""A GRU over a batch's histories."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from kgtool.models.batch import Batch
from kgtool.models.kernels.dense import in_float32


class Gru(nn.GRU):
    """One batch-first layer from ``inputs`` to ``hidden`` channels. On a GPU it stays in float32.

    Autocast would give cuDNN float16, not bfloat16, and there the small gradients of a mean over
    thousands of labels round to zero.
    """

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__(inputs, hidden, batch_first=True)

    def forward(self, x: Any, state: Tensor | None = None) -> Any:
        """As ``nn.GRU`` on ``x`` and the first ``state``."""
        if not x.is_cuda:
            return super().forward(x, state)
        with in_float32(x):
            return super().forward(x.float(), None if state is None else state.float())


def recurrent_states(gru: nn.GRU, x: Tensor, batch: Batch) -> Tensor:
    """``[sequences, steps, hidden]``: one pass over each sequence serves all of its prefixes.

    Args:
        gru: The layer.
        x: ``[visits, width]``.
        batch: Its sequences are rows of ``x``.
    """
    lengths = torch.tensor(batch.sequence_lengths).clamp(min=1)
    rows = pack_padded_sequence(batch.sequences, lengths, batch_first=True)
    states, _ = gru(rows._replace(data=x.index_select(0, rows.data)))
    return pad_packed_sequence(states, batch_first=True)[0]


def final_state(gru: nn.GRU, x: Tensor, states: Tensor, batch: Batch) -> Tensor:
    """``[samples, hidden]``: the state after a sample's history and any current visit.

    ``states`` are the ``recurrent_states`` of the same ``gru``, ``x`` and ``batch``.
    """
    last = batch.sequence * states.size(1) + (batch.length - 1).clamp(min=0)
    state = states.flatten(0, 1).index_select(0, last) * (batch.length > 0)[:, None]
    if batch.current is not None:
        state = gru(x.index_select(0, batch.current)[:, None], state[None].to(x.dtype))[0][:, 0]
    return state
