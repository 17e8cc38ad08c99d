"""`kgtool report`."""

from dataclasses import dataclass
from pathlib import Path

from kgtool.caller_state import preserved_state
from kgtool.comparison.table import Comparison
from kgtool.pages.page import write_page
from kgtool.report.comparison import comparison_values
from kgtool.report.run import run_values
from kgtool.runs.evaluation import named_evaluation
from kgtool.runs.reloading import LoadedRun
from kgtool.runs.run import open_run
from kgtool.stored import locate, require_writable
from kgtool.workspace import File, Home, Workspace


@dataclass(frozen=True)
class Report:
    path: Path

    def __str__(self) -> str:
        return f"Report: {self.path}"


@preserved_state()
def write_report(
    subject: File | None = None,
    *,
    output: File | None = None,
    export: File | None = None,
    home: Home = None,
) -> Report:
    """Write one self-contained page. It shows no patient's data.

    Args:
        subject: The folder or name of a run or of a comparison. By default, the latest run. An
            evaluation stands for its run, whose page has it.
        output: The page. By default, ``report.html`` in that folder.
        export: The run's export, if it has been moved.
        home: The workspace.
    """
    workspace = Workspace.at(home)
    if output:
        require_writable(Path(output))
    folder = locate(subject, workspace.path("comparisons"), "comparison.json") if subject else None
    if folder and (folder / "comparison.json").is_file():
        template = "comparison.html"
        values = comparison_values(Comparison.load(folder))
    else:
        if evaluation := named_evaluation(subject, workspace):
            about = evaluation.manifest
            subject = about["run_path"] if Path(about["run_path"]).is_dir() else about["run"]
        run = open_run(subject, home=workspace)
        folder = run.path
        template = "run.html"
        values = run_values(LoadedRun(run, workspace, export), workspace)
    path = Path(output or folder / "report.html").resolve()
    write_page(path, template, **values)
    return Report(path)
