"""The baseline that a graph model has to beat."""

import numpy as np
import torch
from torch import Tensor, nn

from kgtool.models.batch import Bags, Batch, Target, Vocabulary
from kgtool.models.kernels.dense import Dense, Dropout
from kgtool.models.layers.history import LabelRecord
from kgtool.models.model import Model


class CodeFeatures(nn.Module):
    """Multi-hot drugs, and multi-hot diagnoses with their ICD prefixes of two characters and more.

    A code that training lacks still has those of its prefixes that training has.
    """

    columns: Tensor

    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__()
        names = [self._prefixes(key) for key in vocabulary.keys]
        known = dict.fromkeys(name for own in names[: vocabulary.known] for name in own)
        column = {name: number for number, name in enumerate(known)}
        self.width = len(column)
        self.diagnoses = len({name for own in names[: vocabulary.diagnoses] for name in own})
        columns = np.full((len(names), max(map(len, names))), self.width)
        for row, own in zip(columns, names, strict=True):
            row[: len(own)] = [column.get(name, self.width) for name in own]
        self.register_buffer("columns", torch.from_numpy(columns), persistent=False)

    @staticmethod
    def _prefixes(key: str) -> list[str]:
        system, code = key.replace(".", "").split(":", 1)
        shorter = range(2, len(code)) if system.startswith("ICD") else []
        return [f"{system}:{code[:length]}" for length in [*shorter, len(code)]]

    def forward(self, batch: Batch) -> Tensor:
        """``[visits, width]``, with the diagnoses' columns first."""
        return self._hot(batch.visits.diagnoses) + self._hot(batch.visits.drugs)

    def _hot(self, bags: Bags) -> Tensor:
        each = self.columns.size(1)
        owner = bags.owner[:, None].expand(-1, each).flatten()
        wider = Bags(
            self.columns[bags.index].flatten(), bags.ptr * each, owner, bags.longest * each
        )
        return wider.multi_hot(self.width)


class Mlp(Model):
    """Hidden layers over the current and the earlier codes. With none, it is logistic regression.

    Each label also has one weight on the share of the patient's earlier visits that had it.
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        target: Target,
        *,
        hidden: tuple[int, ...],
        dropout: float,
        token_dropout: float,
    ) -> None:
        super().__init__()
        self.features = features = CodeFeatures(vocabulary)
        diagnoses = features.diagnoses if "diagnoses" in target.current else 0
        self.current = features.width if "drugs" in target.current else diagnoses
        layers: list[nn.Module] = [Dropout(token_dropout)]
        inputs = features.width + self.current
        for width in hidden:
            layers += [Dense(inputs, width), nn.ReLU(), Dropout(dropout)]
            inputs = width
        self.layers = nn.Sequential(*layers, out := Dense(inputs, target.labels))
        out.bias = nn.Parameter(target.prior_logits)
        self.record = None if target.label_of_code is None else LabelRecord(target)
        self.own = nn.Parameter(torch.ones(target.labels if self.record else 0))

    def forward(self, batch: Batch) -> Tensor:
        x = self.features(batch)
        current = [] if batch.current is None else [x[batch.current, : self.current]]
        inputs = torch.cat([*current, batch.history_mean(x)], 1)
        logits: Tensor = self.layers(inputs)
        return logits + self.own * batch.history_mean(self.record(batch)) if self.record else logits
