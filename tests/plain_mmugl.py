"""MMUGL written the obvious way: the whole graph through PyG, and padded sequences.

The fast path is tested against it, and the training benchmark times it.
"""

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.rnn import pad_sequence
from torch_geometric.nn import SAGEConv

PAD, CLS, MASK, SPECIALS = 0, 1, 2, 3


def mlp(*widths):
    layers = [
        layer
        for i in range(len(widths) - 1)
        for layer in (nn.Linear(*widths[i : i + 2]), nn.ReLU())
    ]
    return nn.Sequential(*layers[:-1])


def padded(bags, node_of, length=None, mask_empty=False):
    """Bags as ``[bags, length]`` tokens that start with CLS, and their polarities."""
    tokens = (bags.index if node_of is None else node_of[bags.index]) + SPECIALS
    signs = torch.ones(len(tokens)) if bags.negated is None else 1 - 2.0 * bags.negated
    rows = []
    for pair in torch.stack([tokens.float(), signs], 1).split(bags.sizes.tolist()):
        own = torch.tensor([[MASK, 1.0]]) if mask_empty and not len(pair) else pair
        rows.append(torch.cat([torch.tensor([[CLS, 0.0]]), own])[:length])
    both = pad_sequence(rows, batch_first=True)
    both = F.pad(both, (0, 0, 0, (length or both.size(1)) - both.size(1)))
    return both[..., 0].long(), both[..., 1]


class PlainBackbone(nn.Module):
    def __init__(self, x, edge_index, settings):
        super().__init__()
        self.register_buffer("x", x)
        self.register_buffer("edge_index", edge_index)
        width = settings.width - 1
        self.projection = nn.Linear(x.size(1), width)
        self.stacks = nn.ModuleList(
            nn.ModuleList(SAGEConv(width, width) for _ in range(settings.depth))
            for _ in range(settings.stacks)
        )
        self.special = nn.Parameter(nn.init.xavier_uniform_(torch.empty(SPECIALS, width)))
        layer = nn.TransformerEncoderLayer(
            settings.width,
            settings.heads,
            settings.feed_forward,
            settings.dropout,
            "gelu",
            1e-8,
            True,
        )
        norm = nn.LayerNorm(settings.width, 1e-8)
        self.encoder = nn.TransformerEncoder(layer, 1, norm, enable_nested_tensor=False)

    def table(self):
        inputs, outputs = self.projection(self.x), []
        for stack in self.stacks:
            h = inputs
            for number, conv in enumerate(stack):
                h = conv(h.relu() if number else h, self.edge_index)
            outputs.append(h)
        return torch.cat([self.special, torch.stack(outputs).amax(0)])

    def states(self, table, tokens, polarity):
        x = torch.cat([F.embedding(tokens, table), polarity[..., None]], -1)
        return self.encoder(x, src_key_padding_mask=tokens == PAD)


class PlainPretraining(nn.Module):
    """Decoders in the order d→d, d→m, m→d, m→m, and then the sums of d and of m."""

    def __init__(self, backbone, diagnoses, drugs, settings):
        super().__init__()
        self.backbone, self.settings = backbone, settings
        width, hidden = backbone.special.size(1) + 1, settings.decoder
        self.decoders = nn.ModuleList(
            mlp(inputs, *hidden, labels)
            for inputs in (2 * width, 2 * width, width)
            for labels in (diagnoses, drugs)
        )

    def forward(self, sequences, truths):
        table = self.backbone.table()
        states = [
            self.backbone.states(table, self._masked(tokens, len(table), modality < 2), polarity)
            for modality, (tokens, polarity) in enumerate(sequences)
        ]
        loss = 0
        for source in range(2):
            x = torch.cat([states[source][:, 0], states[2][:, 0]], 1)
            for target in range(2):
                logits = self.decoders[2 * source + target](x)
                loss += F.binary_cross_entropy_with_logits(logits, truths[target])
            real = sequences[source][0] >= SPECIALS
            logits = self.decoders[4 + source]((states[source] * real[..., None]).sum(1))
            loss += self.settings.sum_loss * F.binary_cross_entropy_with_logits(
                logits, truths[source]
            )
        return loss

    def _masked(self, tokens, size, replace):
        picked = (torch.rand_like(tokens, dtype=torch.float) < self.settings.masking) & (
            tokens >= SPECIALS
        )
        fate = torch.rand_like(tokens, dtype=torch.float) * replace
        tokens = torch.where(
            picked & (fate > 0.9), torch.randint_like(tokens, SPECIALS, size), tokens
        )
        return tokens.masked_fill(picked & (fate < 0.8), MASK)


class PlainSequenceModel(nn.Module):
    """The GRU head, patient by patient, with an output after each visit."""

    def __init__(self, backbone, queries, hidden, labels):
        super().__init__()
        self.backbone, width = backbone, backbone.special.size(1)
        self.gru = nn.GRU(3 * (width + 1), 3 * (width + 1), batch_first=True)
        self.project = nn.Linear(3 * (width + 1), width)
        self.queries = nn.Parameter(torch.randn(width, queries))
        self.mlp = mlp(width, *hidden, labels)

    def forward(self, sequences, patients):
        """``patients`` holds each one's rows of the sequences, in order."""
        with torch.no_grad():
            table = self.backbone.table()
        x = torch.cat([self.backbone.states(table, *each)[:, 0] for each in sequences], 1)
        summaries = []
        for rows in patients:
            projected = self.project(self.gru(x[rows])[0])
            for length in range(1, len(rows) + 1):
                weight = (projected[:length] @ self.queries).softmax(0)
                summaries.append((weight.T @ projected[:length]).mean(0))
        return self.mlp(torch.stack(summaries))
