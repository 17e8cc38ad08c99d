"""MMUGL's pretraining: recover a visit's codes from its masked tokens (equations 5 to 9)."""

from itertools import product

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from kgtool.errors import KgtoolError
from kgtool.modalities import CORE
from kgtool.models.bags import Bags
from kgtool.models.batch import Visits
from kgtool.models.capabilities import Pretext, Recovered
from kgtool.models.layers.perceptron import mlp
from kgtool.models.mmugl.backbone import Backbone
from kgtool.models.mmugl.encoder import VisitEncoder
from kgtool.models.mmugl.options import ReconstructionOptions


class Reconstruction(Pretext):
    """L = Σ w_ab BCE(MLP([v_a; v_c]), codes of b) + λ Σ BCE(MLP(Σ states of a), codes of a).

    a and b are diagnoses and drugs. The other modalities are the context c. What no term of the
    first sum predicts has no sum loss either.

    Args:
        backbone: What is trained.
        width: Of its states.
        options: The weights w, the masking and the decoders.
        frequencies: Each known code's, which the decoders may start from.
        sum_loss: λ.
    """

    supports_cuda_graph = True

    def __init__(
        self,
        backbone: Backbone,
        width: int,
        options: ReconstructionOptions,
        frequencies: Tensor,
        sum_loss: float = 0,
    ) -> None:
        super().__init__()
        self.backbone = backbone
        self.masking = options.masking
        vocabulary = backbone.vocabulary
        self.columns = {name: vocabulary.rows(name) for name in CORE if name in vocabulary.inputs}
        pairs = product(self.columns, repeat=2)
        weights = {(a, b): getattr(options, f"{a}_to_{b}") for a, b in pairs}
        self.terms: dict[tuple[str, str], float] = {pair: w for pair, w in weights.items() if w}
        if not self.terms:
            raise KgtoolError(
                "Every pretraining weight that applies is 0. To skip it, set 0 epochs."
            )
        summed = sorted({target for _, target in self.terms}) if sum_loss else []
        self.terms |= {(f"summed {name}", name): sum_loss for name in summed}
        self.needs_sums = bool(summed)
        self.context = [name for name in vocabulary.modalities if name not in CORE]
        self.decoders = nn.ModuleList()
        for source, target in self.terms:
            prior = frequencies[self.columns[target]]
            inputs = width * (1 + len(self.context)) if source in CORE else width
            decoder = mlp(inputs, *options.decoder, len(prior))
            if options.start_from_prior:
                decoder[-1].bias = nn.Parameter(prior.logit(1e-5))
            self.decoders.append(decoder)

    def forward(self, visits: Visits, weight: Tensor | None = None) -> Tensor:
        """``weight``, ``[visits, 1]``, is given where the ``visits`` are padded."""
        losses = [
            self.terms[term] * F.binary_cross_entropy_with_logits(logits.float(), truth, weight)
            for term, (logits, truth, _) in self._decode(visits).items()
        ]
        return torch.stack(losses).sum()

    def prepare(self) -> None:
        self.backbone.concepts.freeze()

    def recover(self, visits: Visits) -> dict[str, Recovered]:
        decoded = self._decode(visits).items()
        return {f"{a} to {b}": recovered for (a, b), recovered in decoded if a in CORE}

    def _decode(self, visits: Visits) -> dict[tuple[str, str], Recovered]:
        sources = self._encode(visits)
        known = self.backbone.vocabulary.known
        truth = {n: visits.bags[n].multi_hot(known)[:, rows] for n, rows in self.columns.items()}
        return {
            (a, b): Recovered(decoder(sources[a]), truth[b], self.columns[b])
            for (a, b), decoder in zip(self.terms, self.decoders, strict=True)
        }

    def _encode(self, visits: Visits) -> dict[str, Tensor]:
        backbone = self.backbone
        core = Bags.cat(visits.bags[name] for name in CORE).map(backbone.node_of_code)
        context = [
            bags.map(backbone.node_of_code) if name in visits.codes else bags
            for name, bags in visits.bags.items()
            if name in self.context
        ]
        tokens = [self._masked(core.index, swap=True)]
        tokens += [self._masked(bags.index, swap=False) for bags in context]
        table, _, (core_rows, *context_rows) = backbone.concepts.lookup(tokens)
        vectors = backbone.signed(table), backbone.cls
        sources = {}
        if self.needs_sums and isinstance(backbone.encoder, VisitEncoder):
            states, sums = backbone.encoder.with_token_sum(*vectors, core.with_index(core_rows))
            for name, x in zip(CORE, sums.split(len(visits)), strict=True):
                sources[f"summed {name}"] = x
        else:
            states = backbone.encoder(*vectors, core.with_index(core_rows))
        around = [
            backbone.encoder(*vectors, bags.with_index(rows))
            for bags, rows in zip(context, context_rows, strict=True)
        ]
        for name, state in zip(CORE, states.split(len(visits)), strict=True):
            sources[name] = torch.cat([state, *around], 1)
        return sources

    def _masked(self, nodes: Tensor, *, swap: bool) -> Tensor:
        """With ``swap``, a picked code is masked (80%), swapped for a known node (10%) or kept."""
        concepts = self.backbone.concepts
        draw = torch.rand(len(nodes), device=nodes.device)
        if not swap:
            return nodes.masked_fill(draw < self.masking, concepts.mask_token)
        others = torch.randint_like(nodes, concepts.known)
        swapped = torch.where(draw < 0.9 * self.masking, others, nodes)
        return swapped.masked_fill(draw < 0.8 * self.masking, concepts.mask_token)
