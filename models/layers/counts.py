"""Samples as sparse rows of a table, for estimators that are not networks."""

import numpy as np
import scipy.sparse
from scipy.sparse import csr_array

from kgtool.models.bags import Bags
from kgtool.models.batch import Batch
from kgtool.models.knowledge import Knowledge
from kgtool.models.target import Target
from kgtool.ragged import offsets


class CountFeatures:
    """A visit has a column for each known code, ancestor and note concept in the ``knowledge``.

    A code that training lacks still has those of its ancestors that training has. A sample has the
    share of its earlier visits with each column, the columns of its last and of its own visit, its
    number of earlier visits, and its features.
    """

    def __init__(self, knowledge: Knowledge) -> None:
        vocabulary = knowledge.vocabulary
        pairs = zip(vocabulary.keys, vocabulary.ancestors, strict=True)
        paths = [[key, *above] for key, above in pairs]
        known = dict.fromkeys(key for path in paths[: vocabulary.known] for key in path)
        column = {key: number for number, key in enumerate(known)}
        rows = [[column[key] for key in path if key in column] for path in paths]
        columns = np.array([number for row in rows for number in row], np.int64)
        entries = np.ones(len(columns)), columns, offsets(np.array([len(row) for row in rows]))
        self._ancestry = csr_array(entries, shape=(len(paths), len(column)))
        self._concepts = knowledge.known_nodes

    def __call__(self, batch: Batch) -> csr_array:
        """``[samples, columns]`` for a ``batch`` on the CPU."""
        codes = sum(_incidence(b, self._ancestry.shape[0]) for b in batch.visits.codes.values())
        parts = [codes @ self._ancestry]
        for bags in batch.visits.concepts.values():
            parts.append(_incidence(bags, self._concepts, negated=False))
            parts.append(_incidence(bags, self._concepts, negated=True))
        visits = (scipy.sparse.hstack(parts, format="csr") > 0).astype(np.float32)
        length = batch.length.numpy()
        history = _history(batch) @ visits
        history.data /= np.repeat(length, np.diff(history.indptr))
        blocks = [history, _history(batch, last_only=True) @ visits]
        if batch.current is not None:
            blocks.append(visits[batch.current.numpy()])
        blocks.append(csr_array(np.column_stack([length, batch.features.numpy()])))
        return csr_array(scipy.sparse.hstack(blocks, format="csr", dtype=np.float32))


def had_before(batch: Batch, target: Target) -> csr_array:
    """``[samples, labels]``: which of the ``target``'s labels the ``batch``'s histories have."""
    if target.label_of_code is None:
        return csr_array((len(batch), target.labels), dtype=bool)
    labelled = (bags.map(target.label_of_code) for bags in batch.visits.codes.values())
    return csr_array(_history(batch) @ sum(_incidence(b, target.labels) for b in labelled) > 0)


def _incidence(bags: Bags, width: int, negated: bool | None = None) -> csr_array:
    """``[bags, width]``, of the tokens under ``width`` and, if it is given, of this polarity."""
    kept = bags.index < width
    if negated is not None and bags.negated is not None:
        kept &= bags.negated == negated
    places = bags.owner[kept].numpy(), bags.index[kept].numpy()
    return csr_array((np.ones(int(kept.sum()), np.float32), places), shape=(len(bags), width))


def _history(batch: Batch, *, last_only: bool = False) -> csr_array:
    """``[samples, visits]``: each sample's earlier visits."""
    sample, step = batch.mask.nonzero().T
    if last_only:
        is_last = step == batch.length[sample] - 1
        sample = sample[is_last]
        step = step[is_last]
    places = sample.numpy(), batch.sequences[batch.sequence[sample], step].numpy()
    shape = len(batch), len(batch.visits)
    return csr_array((np.ones(len(sample), np.float32), places), shape=shape)
