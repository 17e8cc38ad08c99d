"""What drives one prediction, found by taking things out of the record. It suits every model."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from kgtool.explanation.subgraph import RANDOM_REMOVALS, Faithfulness
from kgtool.models.batch import Batch, Visits
from kgtool.models.mmugl.model import Mmugl
from kgtool.models.model import Model, Supervised
from kgtool.models.occlusion import modalities, token_visits, without_each
from kgtool.ragged import Array

ONE_BY_ONE = 256  # tokens
STEPS_AT_ONCE = 2048


@dataclass(frozen=True)
class Attribution:
    """An effect is how much the label's log-odds fall when the thing is taken out.

    ``tokens`` has visit, modality, index, negated, effect and attention, the strongest first.
    ``visits`` has the effect of emptying each visit of the batch.
    """

    label: int
    score: float
    tokens: pd.DataFrame
    visits: Array
    faithfulness: Faithfulness


@torch.no_grad()
def attribute(
    objective: Supervised, batch: Batch, label: int | None, size: int, seed: int
) -> Attribution:
    """Explain a batch's one sample. ``size`` is how many tokens the explanation will name."""
    scores = objective.probabilities(batch)[0]
    chosen = int(scores.argmax()) if label is None else label
    whole = objective.log_odds(batch)[0, chosen]

    def effects(removals: list[Array]) -> Array:
        step = max(STEPS_AT_ONCE // len(batch.visits), 1)
        parts = (without_each(batch, removals[i : i + step]) for i in range(0, len(removals), step))
        return np.concatenate(
            [[], *((whole - objective.log_odds(part)[:, chosen]).numpy() for part in parts)]
        )

    tokens = token_table(objective.model, batch.visits)
    count = len(tokens)
    # A long record is screened in groups, and those that matter most are then taken apart.
    groups = np.array_split(np.arange(count), min(count, ONE_BY_ONE)) if count else []
    if count > ONE_BY_ONE:
        order = np.argsort(-np.abs(effects(groups)), kind="stable")
        groups = [groups[i] for i in order[: max(ONE_BY_ONE**2 // count, size)]]
    examined = np.concatenate([np.arange(0), *groups])
    tokens["effect"] = pd.Series(effects(list(examined[:, None])), examined)
    tokens = tokens.sort_values("effect", key=abs, ascending=False, kind="stable")

    named = tokens["effect"].head(size)
    same_way = named.index[named * named.head(1).sum() > 0].to_numpy()
    rng = np.random.default_rng(seed)
    removed = np.abs(
        effects(
            [same_way, *(rng.choice(count, len(same_way), False) for _ in range(RANDOM_REMOVALS))]
        )
    )
    visit = token_visits(batch.visits)
    visits = effects([np.flatnonzero(visit == row) for row in range(len(batch.visits))])
    faithfulness = Faithfulness(len(same_way), float(removed[0]), float(removed[1:].mean()))
    return Attribution(chosen, float(scores[chosen]), tokens, visits, faithfulness)


@torch.no_grad()
def token_table(model: Model, visits: Visits) -> pd.DataFrame:
    """A row per token, in order, with its share of its visit's CLS attention if there is any."""
    attention = model.attention(visits) if isinstance(model, Mmugl) else {}
    parts = []
    for name, bags in modalities(visits).items():
        columns = {"visit": bags.owner.numpy(), "modality": name, "index": bags.index.numpy()}
        negated = False if bags.negated is None else bags.negated.numpy()
        share = attention[name].numpy() if attention else np.nan
        parts.append(pd.DataFrame(columns | {"negated": negated, "attention": share}))
    return pd.concat(parts, ignore_index=True)
