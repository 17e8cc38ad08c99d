"""MMUGL's pretraining: recover a visit's codes from its masked tokens (equations 5 to 9)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from kgtool.models.batch import Visits
from kgtool.models.kernels.dense import mlp
from kgtool.models.mmugl.backbone import Backbone
from kgtool.models.mmugl.encoder import VisitEncoder

KINDS = ("diagnoses", "drugs")


class Reconstruction(nn.Module):
    """L = Σ w_ab BCE(MLP([v_a; v_notes]), codes of b) + λ Σ BCE(MLP(Σ states of a), codes of a).

    ``weights`` maps (source, target) to w. A kind that no term predicts has no sum loss either.
    With ``prior``, each known code's frequency, the decoders start from it.
    """

    def __init__(
        self,
        backbone: Backbone,
        *,
        width: int,
        hidden: tuple[int, ...],
        masking: float,
        weights: dict[tuple[str, str], float],
        sum_loss: float,
        prior: Tensor | None = None,
    ) -> None:
        super().__init__()
        self.backbone, self.masking = backbone, masking
        vocabulary = backbone.vocabulary
        self.columns = {
            "diagnoses": slice(0, vocabulary.diagnoses),
            "drugs": slice(vocabulary.diagnoses, vocabulary.known),
        }
        kinds = KINDS if vocabulary.drugs else KINDS[:1]
        self.terms = {pair: w for pair, w in weights.items() if w and set(pair) <= set(kinds)}
        summed = sorted({target for _, target in self.terms}) if sum_loss else []
        self.terms |= {(f"summed {kind}", kind): sum_loss for kind in summed}
        self.needs_sums = bool(summed)
        self.decoders = nn.ModuleList()
        for source, target in self.terms:
            columns = self.columns[target]
            inputs = 2 * width if vocabulary.notes and source in KINDS else width
            self.decoders.append(decoder := mlp(inputs, *hidden, columns.stop - columns.start))
            if prior is not None:
                decoder[-1].bias = nn.Parameter(prior[columns].logit(1e-5))

    def forward(self, visits: Visits, weight: Tensor | None = None) -> Tensor:
        """``weight``, ``[visits, 1]``, is given where the batch is padded."""
        losses = [
            self.terms[term] * F.binary_cross_entropy_with_logits(logits.float(), truth, weight)
            for term, (logits, truth) in self.decode(visits).items()
        ]
        return torch.stack(losses).sum()

    def decode(self, visits: Visits) -> dict[tuple[str, str], tuple[Tensor, Tensor]]:
        """The logits and the truth of every term."""
        sources, known = self._encode(visits), self.backbone.vocabulary.known
        truth = {
            kind: getattr(visits, kind).multi_hot(known)[:, self.columns[kind]] for kind in KINDS
        }
        return {
            (source, target): (decoder(sources[source]), truth[target])
            for (source, target), decoder in zip(self.terms, self.decoders, strict=True)
        }

    def _encode(self, visits: Visits) -> dict[str, Tensor]:
        backbone, codes = self.backbone, visits.diagnoses + visits.drugs
        tokens = [self._masked(backbone.node_of_code[codes.index], replace=True)]
        if visits.notes is not None:
            tokens.append(self._masked(visits.notes.index, replace=False))
        table, _, rows = backbone.concepts.lookup(tokens)
        inputs = backbone.signed(table), backbone.cls, codes.over(rows[0])
        sources = {}
        if self.needs_sums and isinstance(backbone.encoder, VisitEncoder):
            states, sums = backbone.encoder.with_token_sum(*inputs)
            sources = {f"summed {kind}": x for kind, x in zip(KINDS, sums.chunk(2), strict=True)}
        else:
            states = backbone.encoder(*inputs)
        notes = [backbone.encoder(*inputs[:2], visits.notes.over(rows[1]))] if visits.notes else []
        for kind, state in zip(KINDS, states.chunk(2), strict=True):
            sources[kind] = torch.cat([state, *notes], 1)
        return sources

    def _masked(self, nodes: Tensor, *, replace: bool) -> Tensor:
        """A picked code is masked (80%), swapped for any known node (10%) or left as it is."""
        concepts = self.backbone.concepts
        draw = torch.rand(len(nodes), device=nodes.device)
        if not replace:
            return nodes.masked_fill(draw < self.masking, concepts.mask_token)
        swapped = torch.where(
            draw < 0.9 * self.masking, torch.randint_like(nodes, concepts.known), nodes
        )
        return swapped.masked_fill(draw < 0.8 * self.masking, concepts.mask_token)
