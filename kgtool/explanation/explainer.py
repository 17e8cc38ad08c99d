"""A finished run, loaded once to explain many patients and concepts."""

import logging
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

import pyarrow.compute as pc

from kgtool.caller_state import preserved_state
from kgtool.data.cohort import Cohort
from kgtool.data.visits import UPCOMING
from kgtool.database import Database, connect
from kgtool.errors import KgtoolError, require_choice
from kgtool.explanation import concept, patient
from kgtool.explanation.concept import ConceptExplanation
from kgtool.explanation.patient import PatientExplanation
from kgtool.export.records import changed_patients
from kgtool.pages.page import write_page
from kgtool.runs.reloading import LoadedRun
from kgtool.runs.run import open_run
from kgtool.runs.task_files import name_of_file
from kgtool.stored import require_writable
from kgtool.tasks.label_file import LabelTable
from kgtool.workspace import File, Home, Workspace

LARGEST = 100  # edges or tokens; Browser draws 300 nodes at most
logger = logging.getLogger(__name__)


class Explainer:
    """Explains a run, and writes each explanation into the graph.

    Args:
        run: Its folder or name. By default, the latest.
        export: The run's export, if it has been moved. Only a run of an earlier kgtool needs it.
        home: The workspace.
    """

    def __init__(
        self, run: File | None = None, *, export: File | None = None, home: Home = None
    ) -> None:
        self.workspace = Workspace.at(home)
        self.run = open_run(run, home=self.workspace)
        self._loaded = LoadedRun(self.run, self.workspace, export)
        self._model = cache(self._loaded.model)

    @preserved_state()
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
        """The edges that a concept's embedding rests on.

        Args:
            name: A CUI, a code or a name.
            task: Whose model is explained. By default, the run's first.
            size: The most edges to show.
            threshold: The least weight of an edge, from 0 to 1.
            seed: That of the first mask.
            seeds: How many masks to learn, for the mean and the spread.
        """
        task = self._checked(task, size)
        if not (0 <= threshold <= 1 and 1 <= seeds <= 20):
            raise KgtoolError("The threshold must be from 0 to 1, and the seeds from 1 to 20.")
        model = self._model(task)
        with connect(self.workspace) as db, db.exclusive():
            return concept.explain(
                db, self.run, model, name, size=size, threshold=threshold, seed=seed, seeds=seeds
            )

    @preserved_state()
    def patient(
        self,
        patient_id: str,
        *,
        task: str | None = None,
        visit: str | None = None,
        time: str | datetime | None = None,
        dataset: str | None = None,
        label: str | None = None,
        size: int = 8,
        seed: int = 0,
        html: File | None = None,
    ) -> PatientExplanation:
        """What drives a score, in the record that ``predict`` scores: as the graph has it now.

        Args:
            patient_id: The patient.
            task: By default, the run's first.
            visit: A visit's id, or ``upcoming``. By default, the last.
            time: For a label file's task, any prediction time.
            dataset: The patient's. By default, the one that the run was trained on.
            label: By default, the likeliest.
            size: How many codes and concepts to name.
            seed: For the random removals that faithfulness is compared with.
            html: Also save it as this page, which holds passages of the notes.
        """
        task = self._checked(task, size)
        id_ = str(patient_id)
        if html:
            require_writable(Path(html))
        given = None if time is None else self._at(task, id_, time)
        with connect(self.workspace) as db, db.exclusive():
            dataset = self._loaded.reader([task]).dataset(db, dataset)
            is_own = dataset == self._loaded.contents.about["dataset"]
            cohort = self._record(
                db, task, dataset, id_, may_be_exported=is_own and visit != UPCOMING
            )
            is_extended = cohort.graph is not self._loaded.contents.graph
            model = self._loaded.model(task, cohort.graph) if is_extended else self._model(task)
            model = model.to_predict(given, is_own=is_own)
            found = patient.explain(
                db, self.run, model, cohort, visit=visit, label=label, size=size, seed=seed
            )
        if html:
            write_page(Path(html), "patient.html", explanation=found)
        return found

    def _at(self, task: str, id_: str, time: str | datetime) -> LabelTable:
        if not self.run.is_label_file(task):
            raise KgtoolError(f"{task} has its own prediction times. Give --visit, and no --time.")
        try:
            moment = datetime.fromisoformat(str(time))
        except ValueError:
            raise KgtoolError(f"{time} is no time. Write it as YYYY-MM-DD HH:MM:SS.") from None
        return LabelTable.of_times([id_], int(moment.replace(tzinfo=UTC).timestamp()))

    def _record(
        self, db: Database, task: str, dataset: str, id_: str, *, may_be_exported: bool
    ) -> Cohort:
        """The current one or, if that is refused and has gained no visit, the exported one."""
        about = self._loaded.contents.about
        graph = self._loaded.contents.graph
        export = self._loaded.export
        try:
            cohort, notices = self._loaded.reader([task]).to_predict(db, dataset, [id_])
        except KgtoolError as error:
            if not may_be_exported or export is None:
                raise
            exported = export.visits.filter(pc.equal(export.visits["patient"], id_))
            if not len(exported) or changed_patients(db, about["dataset"], [id_], exported):
                raise
            cohort = Cohort(graph, exported, about)
            notices = [f"{error} So this explains the record as it was exported."]
        for notice in notices:
            logger.warning("%s", notice)
        return cohort

    def _checked(self, task: str | None, size: int) -> str:
        if not 1 <= size <= LARGEST:
            raise KgtoolError(f"The size must be from 1 to {LARGEST}, not {size}.")
        trained = self.run.manifest["tasks"]
        if task and task not in trained and Path(task).exists():
            task = name_of_file(Path(task))
        return require_choice("trained task", task or next(iter(trained)), trained)
