"""From visit vectors to logits.

A head is built for a ``layout`` of the vectors, with ``hidden`` widths or all of its ``options``.
It takes ``x``, ``[visits, width]``, and the ``batch``.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from kgtool.errors import KgtoolError
from kgtool.models.batch import Batch
from kgtool.models.kernels.dense import Dense, Dropout, linear
from kgtool.models.knowledge import Vocabulary
from kgtool.models.layers.history import HistoryPath
from kgtool.models.layers.perceptron import mlp
from kgtool.models.layers.sequences import Gru, final_state, recurrent_states
from kgtool.models.mmugl.options import HeadOptions
from kgtool.models.target import Target

# Under Adam, a path with small inputs learns slowly, which keeps these from overfitting first.
HISTORY_GAIN = 0.3
LABEL_GAIN = 0.2


@dataclass(frozen=True)
class VisitLayout:
    """A visit's vector has ``part`` channels for each of the ``modalities``."""

    part: int
    modalities: list[str]
    vocabulary: Vocabulary
    target: Target

    @property
    def width(self) -> int:
        return self.part * len(self.modalities)

    @property
    def own_width(self) -> int:
        visible = set(self.modalities).intersection(self.target.current)
        return self.part * len(visible) + self.vocabulary.features

    def own(self, x: Tensor, batch: Batch) -> Tensor:
        """``[samples, own_width]``: the visible parts of ``x`` for the ``batch``'s own visits.

        The features follow them.
        """
        visible = [x.new_zeros(len(batch), 0)]
        if batch.current is not None:
            parts = x.index_select(0, batch.current).split(self.part, 1)
            named = zip(self.modalities, parts, strict=True)
            visible += [part for name, part in named if name in self.target.current]
        return batch.with_features(torch.cat(visible, 1))


class AverageHead(nn.Module):
    """An MLP on the current visit and the mean of the earlier ones (Shang et al., 2019)."""

    def __init__(self, layout: VisitLayout, hidden: tuple[int, ...]) -> None:
        super().__init__()
        self.layout = layout
        self.mlp = mlp(layout.own_width + layout.width, *hidden, layout.target.labels)

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        logits: Tensor = self.mlp(torch.cat([self.layout.own(x, batch), batch.history_mean(x)], 1))
        return logits


class GbertHead(AverageHead):
    """The averaging head, after a layer for each half of a visit: its diagnoses and its drugs.

    This is the head that G-BERT's paper describes. The released one mixes the target's drugs in.
    """

    def __init__(self, layout: VisitLayout, hidden: tuple[int, ...]) -> None:
        super().__init__(layout, hidden)
        half = layout.width // 2
        self.kinds = nn.ModuleList(Dense(half, half) for _ in range(2))

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        halves = zip(self.kinds, x.chunk(2, 1), strict=True)
        return super().forward(torch.cat([layer(half).relu() for layer, half in halves], 1), batch)


class GruHead(nn.Module):
    """A GRU over the visits, attention with learned queries, and an MLP (Lu et al., 2021).

    u = mean_c Σ_s softmax_s(p_s · q_c) p_s, with p_s = W h_s, which is ``attended`` wide. The
    current visit is the last step.
    """

    def __init__(self, layout: VisitLayout, attended: int, options: HeadOptions) -> None:
        super().__init__()
        self.gru = Gru(layout.width, layout.width)
        self.project = Dense(layout.width, attended)
        self.queries = nn.Parameter(torch.randn(attended, options.queries))
        self.mlp = mlp(attended + layout.vocabulary.features, *options.hidden, layout.target.labels)

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        states = recurrent_states(self.gru, x, batch)
        projected = self.project(states).index_select(0, batch.sequence)
        mask = batch.mask
        if batch.current is not None:
            now = self.project(final_state(self.gru, x, states, batch))
            projected = torch.cat([projected, now[:, None]], 1)
            mask = F.pad(mask, (0, 1), value=True)
        scores = (projected @ self.queries).float().masked_fill(~mask[:, :, None], -1e30)
        weight = scores.softmax(1).mean(2) * mask
        logits: Tensor = self.mlp(batch.with_features((weight[:, :, None] * projected).sum(1)))
        return logits


class GatedHead(nn.Module):
    """One wide hidden layer over the current visit, the mean and the last of the earlier ones.

    Where labels are codes, two more paths reach each label: from its vector in the graph, if
    ``label_width`` is not 0, and from the patient's own history of it.
    """

    def __init__(self, layout: VisitLayout, label_width: int, options: HeadOptions) -> None:
        super().__init__()
        if len(options.hidden) != 1:
            raise KgtoolError("The gated head has one hidden layer. Give head.hidden one width.")
        (hidden,) = options.hidden
        target = layout.target
        self.layout = layout
        self.drop_inputs = Dropout(options.dropout / 3)
        self.drop = Dropout(options.dropout)
        self.visit_dropout = options.visit_dropout
        past = layout.width * (2 if target.ordered else 1)
        self.hidden = Dense(layout.own_width + past + 2, hidden)
        self.out = Dense(hidden + layout.own_width, target.labels)
        self.out.bias = nn.Parameter(target.prior_logits)
        has_codes = target.label_of_code is not None
        self.to_label = Dense(hidden, label_width) if label_width and has_codes else None
        has_history = options.history_path and has_codes
        self.history = HistoryPath(target, gate=hidden) if has_history else None

    def forward(self, x: Tensor, batch: Batch, labels: Tensor | None = None) -> Tensor:
        """``[samples, labels]``.

        ``labels`` holds the labels' vectors, where the head reads them.
        """
        target = self.layout.target
        if self.training and self.visit_dropout and batch.sequence_lengths[0]:
            batch = batch.thinned(
                self.visit_dropout, keep_last=target.ordered or not target.current
            )
        own = self.layout.own(x, batch)
        z = self.drop(F.gelu(self._hidden(own, x, batch)))
        logits: Tensor = self.out(torch.cat([z, own.to(z.dtype)], 1)).float()
        if self.to_label is not None and labels is not None:
            logits = logits + F.linear(self.to_label(z), labels) * LABEL_GAIN
        return logits if self.history is None else logits + self.history(batch, z)

    def _hidden(self, own: Tensor, x: Tensor, batch: Batch) -> Tensor:
        if own.size(1) and not batch.sequence_lengths[0]:  # without histories, the rest are zeros
            weight = self.hidden.weight[:, : own.size(1)]
            return linear(self.drop_inputs(own), weight, self.hidden.bias)
        past = [batch.history_mean(x)]
        if self.layout.target.ordered:
            past.append(batch.history_last(x))
        count = batch.length[:, None].float()
        inputs = self.drop_inputs(torch.cat([own, torch.cat(past, 1) * HISTORY_GAIN], 1))
        return self.hidden.forward(torch.cat([inputs, count.log1p(), count.clamp(max=1)], 1))


def build_head(
    layout: VisitLayout, options: HeadOptions, *, concept_width: int, label_width: int = 0
) -> nn.Module:
    """The head that the ``options`` name.

    Args:
        layout: Of the visits' vectors.
        options: The head's.
        concept_width: The width at which the GRU head attends.
        label_width: That of the label vectors that the gated head gets, or 0 for none.
    """
    match options.kind:
        case "gru":
            return GruHead(layout, concept_width, options)
        case "average":
            return AverageHead(layout, options.hidden)
        case "gbert":
            return GbertHead(layout, options.hidden)
        case "gated":
            return GatedHead(layout, label_width, options)
