"""A finished run, loaded once to explain many patients and concepts."""

from functools import cache, partial
from pathlib import Path

import pyarrow.compute as pc

from kgtool.database import connect
from kgtool.errors import KgtoolError
from kgtool.explanation import concept, patient
from kgtool.explanation.concept import ConceptExplanation
from kgtool.explanation.patient import PatientExplanation
from kgtool.export.extension import UPCOMING, extend
from kgtool.report.page import write_page
from kgtool.training.reloading import export_of, load_model
from kgtool.training.run import open_run
from kgtool.workspace import File, Home, Workspace

LARGEST = 100  # edges or tokens; Browser draws 300 nodes at most


class Explainer:
    """Explains a run, by default the latest, and writes each explanation into the graph.

    A ``task`` that is left out is the run's first.
    """

    def __init__(
        self, run: File | None = None, *, export: File | None = None, home: Home = None
    ) -> None:
        self.workspace, self.run = Workspace.at(home), open_run(run, home=home)
        self.export = export_of(self.run, export, self.workspace)
        self._loaded = cache(partial(load_model, self.run, export=self.export))

    def concept(
        self,
        name: str,
        *,
        task: str | None = None,
        size: int = 20,
        threshold: float = 0.1,
        seed: int = 0,
        seeds: int = 3,
    ) -> ConceptExplanation:
        """The edges that a concept's embedding rests on. ``name`` is a CUI, a code or a name."""
        task = self._checked(task, size)
        if not (0 <= threshold <= 1 and 1 <= seeds <= 20):
            raise KgtoolError("The threshold must be from 0 to 1, and the seeds from 1 to 20.")
        model = self._loaded(task)[1].model
        with connect(self.workspace) as db, db.exclusive():
            return concept.explain(
                db, self.run, self.export.graph, model, name,
                task=task, size=size, threshold=threshold, seed=seed, seeds=seeds,
            )  # fmt: skip

    def patient(
        self,
        patient_id: str,
        *,
        task: str | None = None,
        visit: str | None = None,
        label: str | None = None,
        size: int = 8,
        seed: int = 0,
        html: File | None = None,
    ) -> PatientExplanation:
        """What drives a score: by default that of the likeliest label, at the last visit.

        A patient whom the export lacks, or the visit ``upcoming``, is read from the database.
        ``html`` saves the explanation as a page, which holds passages of the notes.
        """
        task, id_ = self._checked(task, size), str(patient_id)
        stored = visit != UPCOMING and pc.index(self.export.visits["patient"], id_).as_py() >= 0
        with connect(self.workspace) as db, db.exclusive():
            loaded = (
                self._loaded(task)
                if stored
                else load_model(self.run, task, extend(db, self.export, [id_]))
            )
            found = patient.explain(
                db, self.run, *loaded, id_, visit=visit, label=label, size=size, seed=seed
            )
        if html:
            write_page(Path(html), "patient.html", explanation=found)
        return found

    def _checked(self, task: str | None, size: int) -> str:
        if not 1 <= size <= LARGEST:
            raise KgtoolError(f"The size must be from 1 to {LARGEST}, not {size}.")
        return task or str(next(iter(self.run.manifest["tasks"])))
