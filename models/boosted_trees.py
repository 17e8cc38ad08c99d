"""Gradient-boosted trees, with LightGBM, on codes and their ancestors."""

import json
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import numpy as np
import scipy.sparse
import scipy.special
import torch
from pydantic import Field
from scipy.sparse import csc_array, csr_array, csr_matrix
from torch import Tensor
from tqdm import tqdm

from kgtool.models.batch import Batch
from kgtool.models.knowledge import Knowledge
from kgtool.models.layers.counts import CountFeatures, had_before
from kgtool.models.model import Estimator, Examples, Job
from kgtool.models.options import STRUCTURED, LearnerOptions
from kgtool.models.target import Target
from kgtool.options import Amount, Options, Size
from kgtool.ragged import Array, in_parts

if TYPE_CHECKING:
    import lightgbm

SAMPLES_AT_ONCE = 2048
FEW_LABELS = 40
ROUNDS_WITHOUT_VALIDATION = 100  # LightGBM's own default
Share = Annotated[float, Field(gt=0, le=1)]


class Trees(Options):
    """LightGBM's parameters, under its own names, for each label's ensemble."""

    num_iterations: Size = 1000
    early_stopping_round: Size = 15
    learning_rate: Share = 0.1
    num_leaves: Annotated[int, Field(ge=2, le=4096)] = 8
    min_data_in_leaf: Size = 20
    feature_fraction_bynode: Share = 0.2  # to sample for each tree takes four times as long
    lambda_l2: Amount = 10.0


class BoostedTreesOptions(LearnerOptions):
    """Among over 40 labels, one with under ``min_positives`` training samples gets no trees."""

    inputs: tuple[str, ...] = STRUCTURED
    min_positives: Size = 20
    trees: Trees = Trees()


class _Answers(NamedTuple):
    """``[samples, labels]``: which are true, and which the patient has had before."""

    truth: csc_array
    recurs: csc_array


class BoostedTrees(Estimator):
    """One ensemble per label, each stopped by its own validation loss.

    Trees start from the label's frequency. Where labels are codes, that start is raised for a
    patient who has had the label before, by one odds ratio for all labels. So a label that is too
    rare for trees still scores by the patient's history.
    """

    Options = BoostedTreesOptions

    def __init__(self, knowledge: Knowledge, target: Target, options: BoostedTreesOptions) -> None:
        self.target = target
        self.options = options
        self.features = CountFeatures(knowledge)
        self.start = np.zeros((2, target.labels))
        self.boosters: dict[int, lightgbm.Booster] = {}

    def fit(self, job: Job) -> None:
        import lightgbm  # it loads scikit-learn, which takes a second

        parameters = self._parameters(job.seed)
        x, train = self._tables(job.train)
        self.start = _start_logits(train, self.target.prior.numpy())
        data = lightgbm.Dataset(x, params=parameters).construct()
        splits = {data: train}
        if len(job.validation):
            x, validation = self._tables(job.validation)
            splits[data.create_valid(x, params=parameters).construct()] = validation
        else:
            rounds = min(self.options.trees.num_iterations, ROUNDS_WITHOUT_VALIDATION)
            parameters |= {"early_stopping_round": 0, "num_iterations": rounds}
        fewest = self.options.min_positives if self.target.labels > FEW_LABELS else 1
        labels = np.flatnonzero(train.truth.sum(axis=0) >= fewest).tolist()
        for label in tqdm(labels, "Boosting", leave=False, disable=None):
            for each, answers in splits.items():
                each.set_label(answers.truth[:, [label]].toarray()[:, 0])
                each.set_init_score(self.start[answers.recurs[:, [label]].toarray()[:, 0], label])
            self.boosters[label] = lightgbm.train(parameters, data, valid_sets=list(splits)[1:])

    def predict_logits(self, batch: Batch) -> Tensor:
        x = csr_matrix(self.features(batch))
        logits = np.where(had_before(batch, self.target).toarray(), self.start[1], self.start[0])
        threads = torch.get_num_threads()
        for label, booster in self.boosters.items():
            logits[:, label] += booster.predict(x, raw_score=True, num_threads=threads)
        if self.target.exclusive:  # each class was fitted against the rest
            logits = scipy.special.log_expit(logits)
        return torch.from_numpy(logits).float()

    def save_state(self) -> dict[str, Tensor]:
        texts = {label: booster.model_to_string() for label, booster in self.boosters.items()}
        trees = torch.frombuffer(bytearray(json.dumps(texts).encode()), dtype=torch.uint8)
        return {"start": torch.from_numpy(self.start), "trees": trees}

    def load_state(self, state: dict[str, Tensor]) -> None:
        import lightgbm

        self.start = state["start"].numpy()
        texts = json.loads(state["trees"].numpy().tobytes())
        self.boosters = {int(n): lightgbm.Booster(model_str=text) for n, text in texts.items()}

    def _parameters(self, seed: int) -> dict[str, Any]:
        return self.options.trees.model_dump() | {
            "objective": "binary",
            "seed": seed % 2**31,
            "deterministic": True,
            "force_row_wise": True,
            "max_bin": 63,
            "num_threads": torch.get_num_threads(),
            "verbosity": -1,
        }

    def _tables(self, examples: Examples) -> tuple[csr_matrix, _Answers]:
        parts = []
        for rows in in_parts(np.arange(len(examples)), SAMPLES_AT_ONCE):
            batch = examples.batch(rows)
            truth = csr_array(examples.truth(rows).numpy())
            parts.append((self.features(batch), truth, had_before(batch, self.target)))
        x, truth, recurs = (scipy.sparse.vstack(each) for each in zip(*parts, strict=True))
        return csr_matrix(x), _Answers(truth.tocsc(), recurs.tocsc().astype(np.int8))


def _start_logits(answers: _Answers, prior: Array) -> Array:
    """``[2, labels]``: where a patient has not had the label before, and where they have."""
    truth, recurs = answers
    frequency = scipy.special.logit(prior.astype(float).clip(1e-6, 1 - 1e-6))
    expected = (recurs.sum(axis=0) @ prior + 1) / (recurs.sum() + 2)
    observed = (truth.multiply(recurs).sum() + 1) / (recurs.sum() + 2)
    log_odds_ratio = scipy.special.logit(observed) - scipy.special.logit(expected)
    return np.stack([frequency, frequency + log_odds_ratio])
