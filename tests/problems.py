"""Models and tasks on an export, small enough to train in a fraction of a second."""

import numpy as np

import kgtool
from kgtool.data.cohort import Cohort
from kgtool.data.samples import samples_of
from kgtool.modalities import MODALITIES
from kgtool.models.tensors import tensors_in
from kgtool.runs.reloading import LoadedRun
from kgtool.runs.task_files import chosen_tasks
from kgtool.training.config import Configuration
from kgtool.training.pretexts import code_frequencies, pretraining_stage
from kgtool.training.settings import defaults, flattened, make_problems
from kgtool.training.supervised import fine_tuning_stage
from kgtool.workspace import Workspace
from tests.exports import TINY, TINY_BACKBONE

FEW_TREES = {"trees": {"num_iterations": 10, "min_data_in_leaf": 2}, "min_positives": 2}
NOTHING_RANDOM = {
    "backbone": {"dropout": 0},
    "pretraining": {"masking": 0, "learning_rate": 0},
    "head": {"dropout": 0, "token_dropout": 0},
    "head.visit_dropout": 0,
    "fine_tuning": {"learning_rate": 0},
}


def own_settings(model, *changes):
    """Those of the changes that the model has. They bring in no backbone unless they say so."""
    settings = Configuration(model).settings("diagnosis")
    own = defaults(settings.architecture.options)
    found = {path: value for each in changes for path, value in flattened(each, own) if path in own}
    if found.get("backbone.enabled", has_backbone(model)):
        return found
    return {
        path: value
        for path, value in found.items()
        if "backbone.enabled" not in settings.options.implied(path, value)
    }


def has_backbone(model):
    return (
        Configuration(model).settings("diagnosis").values().get("backbone", {}).get("enabled", True)
    )


def tiny(model, *changes):
    return own_settings(
        model, TINY_BACKBONE, {} if has_backbone(model) else TINY, FEW_TREES, *changes
    )


def settings_of(model, task, *changes):
    """With only the changes that the model or the task reads. The task may be a file."""
    tasks = chosen_tasks(task)
    return Configuration(model, *changes, tasks=tasks).settings(*tasks)


def problem_of(export, model, task, *changes):
    return make_problems(Cohort.of(export), [settings_of(model, task, *changes)])[0]


def built(export, model, task, *changes):
    """A problem, and an untrained estimator for it."""
    settings = settings_of(model, task, *changes)
    (problem,) = make_problems(Cohort.of(export), [settings])
    return problem, settings.build(problem.inputs.model_graph.knowledge, problem.target)


def stages(export, model, tasks, hardware, *changes):
    """With their schedules: that of each task, and then any pretraining."""
    for task in tasks:
        options = settings_of(model, task, *changes).options
        problem, network = built(export, model, task, *changes)
        yield (
            fine_tuning_stage(network, problem, options.fine_tuning, hardware),
            options.fine_tuning,
        )
    if hasattr(network, "pretraining_objective") and options.pretrains:
        objective = network.pretraining_objective(code_frequencies(problem.inputs))
        yield pretraining_stage(objective, problem.inputs, "fp32", hardware), options.pretraining


def reloaded(run, task):
    """The problem that a run was trained on, and its predictor."""
    loaded = LoadedRun(run, Workspace(run.path.parents[1]))
    model = loaded.model(task)
    return make_problems(Cohort.of(loaded.export), [model.settings])[0], model.predictor


class AtOneDay(kgtool.Task):
    """A user's task that asks for all of its own visit."""

    name = "at-one-day"

    def prediction_time(self, cohort):
        return cohort.admitted + 86_400

    def labels(self, cohort):
        return kgtool.Labels.binary("heart failure", cohort.has_code("diagnoses", "ICD9CM:428"))


def seen(problem, ids):
    """All that the batch of each of these visits holds, with keys in place of rows."""
    graph = problem.inputs.model_graph.graph
    visits = problem.cohort.visits["visit"].take(problem.question.visit).to_pylist()
    row_of = {id_: row for row, id_ in enumerate(visits)}
    found = []
    for id_ in ids:
        own = problem.inputs, problem.question.timing, problem.labels.truth, np.array([row_of[id_]])
        batch = samples_of(*own).batch(np.arange(1))
        for name, bags in batch.visits.bags.items():
            keys = (graph.codes if MODALITIES[name].kind else graph.nodes)["key"].to_numpy()
            found.append([keys[bags.index.numpy()].tolist(), bags.ptr.tolist()])
            found += [each.tolist() for each in bags.attributes.values()]
        found += [each.tolist() for each in (batch.visits.elapsed, batch.features, batch.sequences)]
        found += [each.tolist() for each in tensors_in(batch.visits.reasons)]
    return found
