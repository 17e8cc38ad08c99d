"""From visit vectors to logits.

Each head takes ``x``, ``[visits, width]``; the visible part of each sample's own visit,
``[samples, current]``; and the batch.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from kgtool.models.batch import Batch, Target
from kgtool.models.kernels.dense import Dense, Dropout, Gru, mlp
from kgtool.models.layers.history import HistoryPath

# Under Adam, a path with small inputs learns slowly, which keeps these from overfitting first.
HISTORY_GAIN, LABEL_GAIN = 0.3, 0.2


class AverageHead(nn.Module):
    """An MLP on the current visit and the mean of the earlier ones (Shang et al., 2019)."""

    def __init__(self, width: int, current: int, hidden: tuple[int, ...], labels: int) -> None:
        super().__init__()
        self.mlp = mlp(current + width, *hidden, labels)

    def forward(self, x: Tensor, current: Tensor, batch: Batch) -> Tensor:
        logits: Tensor = self.mlp(torch.cat([current, batch.history_mean(x)], 1))
        return logits


def recurrent_states(gru: nn.GRU, x: Tensor, batch: Batch) -> Tensor:
    """``[sequences, steps, hidden]``: one pass over each sequence serves all of its prefixes."""
    lengths = torch.tensor(batch.sequence_lengths).clamp(min=1)
    rows = pack_padded_sequence(batch.sequences, lengths, batch_first=True)
    return pad_packed_sequence(gru(rows._replace(data=x.index_select(0, rows.data)))[0], True)[0]


def final_state(gru: nn.GRU, x: Tensor, states: Tensor, batch: Batch) -> Tensor:
    """``[samples, hidden]``: the state after a sample's history and any current visit."""
    last = batch.sequence * states.size(1) + (batch.length - 1).clamp(min=0)
    state = states.flatten(0, 1).index_select(0, last) * (batch.length > 0)[:, None]
    if batch.current is not None:
        state = gru(x.index_select(0, batch.current)[:, None], state[None].to(x.dtype))[0][:, 0]
    return state


class GruHead(nn.Module):
    """A GRU over the visits, attention with learned queries, and an MLP (Lu et al., 2021).

    u = mean_c Σ_s softmax_s(p_s · q_c) p_s, with p_s = W h_s. The current visit is the last step.
    """

    def __init__(
        self, width: int, attended: int, queries: int, hidden: tuple[int, ...], labels: int
    ) -> None:
        super().__init__()
        self.gru = Gru(width, width)
        self.project = Dense(width, attended)
        self.queries = nn.Parameter(torch.randn(attended, queries))
        self.mlp = mlp(attended, *hidden, labels)

    def forward(self, x: Tensor, current: Tensor, batch: Batch) -> Tensor:
        states = recurrent_states(self.gru, x, batch)
        projected, mask = self.project(states).index_select(0, batch.sequence), batch.mask
        if batch.current is not None:
            now = self.project(final_state(self.gru, x, states, batch))
            projected = torch.cat([projected, now[:, None]], 1)
            mask = F.pad(mask, (0, 1), value=True)
        scores = (projected @ self.queries).float().masked_fill(~mask[:, :, None], -1e30)
        weight = scores.softmax(1).mean(2) * mask
        logits: Tensor = self.mlp((weight[:, :, None] * projected).sum(1))
        return logits


class GatedHead(nn.Module):
    """One wide hidden layer over the current visit, the mean and the last of the earlier ones.

    Where labels are codes, two more paths reach each label: from its vector in the graph, if
    ``label_width`` is given, and from the patient's own history of it.
    """

    def __init__(
        self,
        width: int,
        current: int,
        hidden: int,
        target: Target,
        *,
        dropout: float,
        label_width: int,
        history_path: bool,
    ) -> None:
        super().__init__()
        self.ordered = target.ordered
        self.drop_inputs, self.drop = Dropout(dropout / 3), Dropout(dropout)
        self.hidden = Dense(current + width * (1 + target.ordered) + 2, hidden)
        self.out = Dense(hidden + current, target.labels)
        self.out.bias = nn.Parameter(target.prior_logits)
        self.to_label = Dense(hidden, label_width) if label_width else None
        has_history = history_path and target.label_of_code is not None
        self.history = HistoryPath(target, gate=hidden) if has_history else None

    def forward(
        self, x: Tensor, current: Tensor, batch: Batch, labels: Tensor | None = None
    ) -> Tensor:
        past = [batch.history_mean(x), *([batch.history_last(x)] if self.ordered else [])]
        count = batch.length[:, None].float()
        inputs = self.drop_inputs(torch.cat([current, torch.cat(past, 1) * HISTORY_GAIN], 1))
        z = F.gelu(self.hidden(torch.cat([inputs, count.log1p(), count.clamp(max=1)], 1)))
        z = self.drop(z)
        logits: Tensor = self.out(torch.cat([z, current.to(z.dtype)], 1)).float()
        if self.to_label is not None and labels is not None:
            logits = logits + F.linear(self.to_label(z), labels) * LABEL_GAIN
        return logits if self.history is None else logits + self.history(batch, z)
