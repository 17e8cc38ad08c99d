"""`kgtool demo`: every step, on generated data."""

import logging
from dataclasses import dataclass
from pathlib import Path

from kgtool.demo.generate import write_mimic, write_umls
from kgtool.explanation.explainer import Explainer
from kgtool.explanation.patient import PatientExplanation
from kgtool.export.command import export_graph
from kgtool.loading import load_mimic, load_umls
from kgtool.notes import extract
from kgtool.runs.run import Run
from kgtool.runs.training import Trained, train
from kgtool.workspace import Home, Workspace

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
PATIENTS = 800
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Demo:
    home: Path
    run: Trained
    explanation: PatientExplanation

    def __str__(self) -> str:
        return (
            "The data is generated, so these scores show the mechanics and not clinical value.\n\n"
            f"{Run(self.run.path, self.run.manifest)}\n\n{self.explanation}\n"
            f"Stop the demo's database with: kgtool --home {self.home} db stop"
        )


def run_demo(*, patients: int = PATIENTS, home: Home = None) -> Demo:
    """Load, extract, export, train, publish and explain, in the workspace's ``demo`` folder.

    The demo has a database of its own, which stays up for Browser.

    Args:
        patients: How many to generate.
        home: The workspace.
    """
    workspace = Workspace(Workspace.at(home).folder("demo"), isolated=True)
    data = workspace.folder("data")
    logger.info("Generating and loading a small UMLS, and %d patients with notes", patients)
    load_umls(write_umls(data / "umls"), replace=True, home=workspace)
    load_mimic(write_mimic(data / "mimic", patients=patients), replace=True, home=workspace)
    logger.info("Extracting concepts from the notes")
    extract(home=workspace)
    logger.info("Exporting the graph")
    export = export_graph("umls", encoder=ENCODER, home=workspace)
    run = train(export=export.path, home=workspace)
    logger.info("Explaining a prediction")
    case = (
        run.predictions.query("task == 'readmission' and split == 'test'")
        .nlargest(1, "score")
        .iloc[0]
    )
    explainer = Explainer(run.path, home=workspace)
    return Demo(
        workspace.root,
        run,
        explainer.patient(case["patient"], task="readmission", visit=case["visit"]),
    )
