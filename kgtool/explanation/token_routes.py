"""Which routes to show for the codes that drive a prediction."""

import numpy as np
import pandas as pd

from kgtool.explanation.routes import Route, Routes
from kgtool.modalities import MODALITIES
from kgtool.models.mmugl.model import pooling_of
from kgtool.runs.task_model import TaskModel

MOST_BORROWED = 3
MOST_GROUPS = 2


def token_routes(model: TaskModel, tokens: pd.DataFrame, label: int) -> dict[str, list[Route]]:
    """By key, for the codes among the ``tokens``, as the ``model`` uses the graph.

    A new code has those to what it borrows from, and to its nearest groups unless it has stand-ins.
    Any code may have one to the ``label``; a new one has that of its first stand-in.
    """
    if not (pooling := pooling_of(model.predictor.estimator)):
        return {}
    sharing = pooling.sharing
    routes = Routes(model.model_graph.graph, sharing)
    known = sharing.knowledge.vocabulary.known
    label_of_code = model.predictor.target.label_of_code
    found = {}
    for key, modality, code in tokens[["key", "modality", "index"]].drop_duplicates().to_numpy():
        if not MODALITIES[modality].kind:
            continue
        own: list[Route] = []
        if code >= known:
            borrowed = routes.borrowed(code)[:MOST_BORROWED]
            own = [route for _, route in borrowed]
            if sharing.stand_ins[[code]].nnz:
                code = borrowed[0][0]
            else:
                own = list(routes.shared(code).values())[:MOST_GROUPS] + own
        if sharing.options.label_path and label_of_code is not None:
            to_label = routes.to_label(code, np.flatnonzero(label_of_code[:known] == label))
            own += [to_label] if to_label else []
        found[key] = own
    return found
