"""A finished run, loaded once to explain many patients and concepts."""

import logging
from functools import cache
from pathlib import Path

import pyarrow.compute as pc

from kgtool.database import Database, connect
from kgtool.errors import KgtoolError, require_choice
from kgtool.evaluation.problem import Problem
from kgtool.explanation import concept, patient
from kgtool.explanation.concept import ConceptExplanation
from kgtool.explanation.patient import PatientExplanation
from kgtool.export.extension import UPCOMING, current_records, extend
from kgtool.export.records import changed_patients
from kgtool.models.model import Supervised
from kgtool.pages.page import write_page
from kgtool.runs.reloading import export_of, load_model, require_same_scores
from kgtool.runs.run import open_run
from kgtool.stored import require_writable
from kgtool.workspace import File, Home, Workspace

LARGEST = 100  # edges or tokens; Browser draws 300 nodes at most
logger = logging.getLogger(__name__)


class Explainer:
    """Explains a run, by default the latest, and writes each explanation into the graph.

    A ``task`` that is left out is the run's first.
    """

    def __init__(
        self, run: File | None = None, *, export: File | None = None, home: Home = None
    ) -> None:
        self.workspace, self.run = Workspace.at(home), open_run(run, home=home)
        self.export = export_of(self.run, export, self.workspace)
        self._loaded = cache(lambda task: load_model(self.run, task, self.export))
        self._verify = cache(lambda task: require_same_scores(self.run, [task], self.export))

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

        The record is the one that ``predict`` scores: as the graph has it now.
        ``html`` saves the explanation as a page, which holds passages of the notes.
        """
        task, id_ = self._checked(task, size), str(patient_id)
        if html:
            require_writable(Path(html))
        with connect(self.workspace) as db, db.exclusive():
            loaded = self._with_patient(db, task, id_, upcoming=visit == UPCOMING)
            found = patient.explain(
                db, self.run, *loaded, id_, visit=visit, label=label, size=size, seed=seed
            )
        if html:
            write_page(Path(html), "patient.html", explanation=found)
        return found

    def _with_patient(
        self, db: Database, task: str, id_: str, *, upcoming: bool
    ) -> tuple[Problem, Supervised]:
        """The model on the patient's current record. The loaded one serves if that is unchanged."""
        visits = self.export.visits
        exported = visits.filter(pc.equal(visits["patient"], id_)).drop_columns("split")
        try:
            records = current_records(
                db, self.export, [id_], with_notes=self.run.reads_notes([task])
            )
        except KgtoolError as error:
            dataset = self.export.manifest["dataset"]
            if upcoming or not len(exported) or changed_patients(db, dataset, [id_], exported):
                raise
            logger.warning("%s So this explains the record as it was exported.", error)
            return self._loaded(task)
        if (
            not upcoming
            and records.visits.drop_columns("split").to_pylist() == exported.to_pylist()
        ):
            return self._loaded(task)
        return load_model(self.run, task, extend(db, self.export, records))

    def _checked(self, task: str | None, size: int) -> str:
        if not 1 <= size <= LARGEST:
            raise KgtoolError(f"The size must be from 1 to {LARGEST}, not {size}.")
        trained = self.run.manifest["tasks"]
        task = require_choice("trained task", task or next(iter(trained)), trained)
        self._verify(task)
        return task
