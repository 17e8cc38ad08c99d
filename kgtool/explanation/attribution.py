"""What drives one prediction, found by taking things out of the record. It suits every model."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch

from kgtool.evaluation.predictor import Predictor
from kgtool.explanation.subgraph import RANDOM_REMOVALS, Faithfulness
from kgtool.models.batch import Batch, Visits
from kgtool.models.capabilities import Attentive
from kgtool.models.model import Estimator
from kgtool.models.occlusion import token_visits, without_each
from kgtool.ragged import Array, in_parts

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


def attribute(
    predictor: Predictor, batch: Batch, label: int | None, size: int, seed: int
) -> Attribution:
    """Explain one sample.

    Args:
        predictor: The model.
        batch: Of that sample alone.
        label: The one to explain. By default, the likeliest.
        size: How many tokens the explanation will name.
        seed: For the random removals.
    """
    scores = predictor.probabilities(batch)[0]
    chosen = int(scores.argmax()) if label is None else label
    whole = predictor.log_odds(batch)[0, chosen]

    def effects(removals: list[Array]) -> Array:
        parts = in_parts(removals, max(STEPS_AT_ONCE // len(batch.visits), 1))
        left = (predictor.log_odds(without_each(batch, part))[:, chosen] for part in parts)
        return np.concatenate([[], *((whole - each).numpy() for each in left)])

    tokens = token_table(predictor.estimator, batch.visits)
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
    at_random = [rng.choice(count, len(same_way), False) for _ in range(RANDOM_REMOVALS)]
    removed = np.abs(effects([same_way, *at_random]))
    visit = token_visits(batch.visits)
    visits = effects([np.flatnonzero(visit == row) for row in range(len(batch.visits))])
    faithfulness = Faithfulness(len(same_way), float(removed[0]), float(removed[1:].mean()))
    return Attribution(chosen, float(scores[chosen]), tokens, visits, faithfulness)


def feature_effects(
    predictor: Predictor, batch: Batch, label: int, columns: list[str]
) -> dict[str, float]:
    """What each feature adds to the log-odds, against its neutral value.

    Args:
        predictor: The model.
        batch: Of one sample.
        label: The one to explain.
        columns: The feature behind each column of ``batch.features``.
    """
    whole = predictor.log_odds(batch)[0, label]
    effects = {}
    for name in dict.fromkeys(columns):
        neutral = batch.features.masked_fill(torch.tensor([c == name for c in columns]), 0)
        effects[name] = float(
            whole - predictor.log_odds(replace(batch, features=neutral))[0, label]
        )
    return effects


@torch.no_grad()
def token_table(estimator: Estimator, visits: Visits) -> pd.DataFrame:
    """A row per token of ``visits``, in order, with any attention from the ``estimator``."""
    attention = estimator.token_attention(visits) if isinstance(estimator, Attentive) else {}
    parts = []
    for name, bags in visits.bags.items():
        columns = {"visit": bags.owner.numpy(), "modality": name, "index": bags.index.numpy()}
        negated = False if bags.negated is None else bags.negated.numpy()
        share = attention[name].numpy() if attention else np.nan
        parts.append(pd.DataFrame(columns | {"negated": negated, "attention": share}))
    return pd.concat(parts, ignore_index=True)
