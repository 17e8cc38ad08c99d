"""The baseline that a graph model has to beat."""

import numpy as np
import torch
from torch import Tensor, nn

from kgtool.modalities import MODALITIES
from kgtool.models.batch import Batch, Visits
from kgtool.models.kernels.dense import Dense, Dropout
from kgtool.models.knowledge import Knowledge, Vocabulary
from kgtool.models.layers.history import LabelRecord
from kgtool.models.model import Model
from kgtool.models.options import STRUCTURED, FineTuning, NetworkOptions
from kgtool.models.target import Target
from kgtool.options import Options, Probability, Width


class MlpHead(Options):
    hidden: tuple[Width, ...] = (512,)
    dropout: Probability = 0.6
    token_dropout: Probability = 0.4


class MlpOptions(NetworkOptions):
    readable = STRUCTURED

    inputs: tuple[str, ...] = STRUCTURED
    head: MlpHead = MlpHead()
    fine_tuning: FineTuning = FineTuning(epochs=25, learning_rate=1e-3)

    def unread(self) -> set[str]:
        return set() if self.head.hidden else {"head.dropout"}


class CodeFeatures(nn.Module):
    """The ``vocabulary``'s codes, multi-hot, with ICD codes' prefixes of two characters and more.

    A code that training lacks still has those of its prefixes that training has.
    """

    columns: Tensor

    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__()
        names = [self._prefixes(key) for key in vocabulary.keys]
        known = dict.fromkeys(name for own in names[: vocabulary.known] for name in own)
        column = {name: number for number, name in enumerate(known)}
        self.width = len(column)
        columns = np.full((len(names), max(map(len, names))), self.width)
        for row, own in zip(columns, names, strict=True):
            row[: len(own)] = [column.get(name, self.width) for name in own]
        self.register_buffer("columns", torch.from_numpy(columns), persistent=False)

    @staticmethod
    def _prefixes(key: str) -> list[str]:
        system, code = key.replace(".", "").split(":", 1)
        shorter = range(2, len(code)) if system.startswith("ICD") else []
        return [f"{system}:{code[:length]}" for length in [*shorter, len(code)]]

    def width_of_first(self, codes: int) -> int:
        """How many columns the first ``codes`` known codes fill. Those come first."""
        used = self.columns[:codes].unique()
        return int((used < self.width).sum())

    def forward(self, visits: Visits) -> Tensor:
        """``[visits, width]``."""
        return visits.sum_over_codes(lambda bags: bags.map(self.columns).multi_hot(self.width))


class Mlp(Model):
    """Hidden layers over the current and the earlier codes. With none, it is logistic regression.

    Each label also has one weight on the share of the patient's earlier visits that had it.
    """

    Options = MlpOptions
    supports_cuda_graph = True

    def __init__(self, knowledge: Knowledge, target: Target, options: MlpOptions) -> None:
        super().__init__()
        vocabulary = knowledge.vocabulary
        self.features = CodeFeatures(vocabulary)
        visible = (vocabulary.rows(name).stop for name in target.current if MODALITIES[name].kind)
        self.current = self.features.width_of_first(max(visible, default=0))
        layers: list[nn.Module] = [Dropout(options.head.token_dropout)]
        inputs = self.features.width + self.current + vocabulary.features
        for width in options.head.hidden:
            layers += [Dense(inputs, width), nn.ReLU(), Dropout(options.head.dropout)]
            inputs = width
        out = Dense(inputs, target.labels)
        out.bias = nn.Parameter(target.prior_logits)
        self.layers = nn.Sequential(*layers, out)
        self.record = None if target.label_of_code is None else LabelRecord(target)
        self.own = nn.Parameter(torch.ones(target.labels if self.record else 0))

    def forward(self, batch: Batch) -> Tensor:
        x = self.features(batch.visits)
        current = [] if batch.current is None else [x[batch.current, : self.current]]
        codes = self.layers[0](torch.cat([*current, batch.history_mean(x)], 1))
        logits: Tensor = self.layers[1:](batch.with_features(codes))
        return logits + self.own * batch.history_mean(self.record(batch)) if self.record else logits
