"""The manual's commands, queries and Python run, page after page, on generated files.

The files get the names that the pages use.
Models are tiny, a comparison has one seed by default, and the name encoder is a small one.
"""

import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import kgtool
from kgtool.cli import main
from kgtool.database.loads import loaded_datasets
from kgtool.demo.formats import make_hospital, write_hospital
from kgtool.demo.generate import write_mimic, write_synthea, write_umls
from kgtool.demo.run import ENCODER
from kgtool.export import build, command
from kgtool.training import config
from kgtool.training.sources import Layer
from tests.exports import TINY_BACKBONE
from tests.files import write_gbert, write_mimic3
from tests.graphs import wipe
from tests.problems import FEW_TREES

ROOT = Path(__file__).parents[1]
# In the order in which they run. Those of AFRESH begin with an empty workspace.
PAGES = ["walkthrough", "../README", "graph", "notes", "python", "training", "explanations"]
PAGES += ["cluster", "export", "compare", "database", "questions", "validation", "data"]
PAGES += ["own-data", "relations", "formats", "benchmarks"]
AFRESH = ("data", "own-data", "benchmarks")
WITHOUT_EXAMPLES = ["architecture", "knowledge", "models", "settings", "tasks"]
ELSEWHERE = ["extending"]  # in test_extending.py; the experiment files are in tests/comparison
PATIENTS = 80


@pytest.fixture(scope="module")
def folder(server_home, tmp_path_factory):
    wipe(server_home)
    folder = tmp_path_factory.mktemp("downloads")
    release = write_umls(folder / "RELEASE")
    shutil.make_archive(folder / "umls-2025AB-metathesaurus-full", "zip", release)
    write_mimic(folder / "mimic-iii-1.4", patients=PATIENTS, seed=4)  # with enough diabetes
    orders, notes = [(1, 900, "Furosemide")], [(1, 900, 1, "Fever")]
    write_mimic3(
        folder / "more-patients", prescriptions=orders, noteevents=notes, procedures_icd=[]
    )
    write_mimic(folder / "mimic-iv-3.1", patients=25, version=4)
    (folder / "mimic-iv-3.1" / "note").rename(folder / "mimic-iv-note-2.2")
    write_gbert(folder / "G-Bert" / "data")
    write_synthea(folder / "output" / "csv", patients=10)
    hospital = make_hospital(12)
    for format_, name in {"omop": "cdm", "meds": "meds-dataset", "eicu": "eicu-crd-2.0"}.items():
        write_hospital(hospital, folder / name, format_)
    write_hospital(hospital, folder / "other-hospital", "tables")
    visits = pd.read_csv(file := next((folder / "other-hospital").glob("visits*")), dtype=str)
    visits.assign(site=visits["patient"].str[-1]).to_csv(file, index=False)
    shutil.make_archive(folder / "athena", "zip", shutil.move(folder / "cdm" / "athena", folder))
    events = [
        line.replace("10006", str(10_006 + number)).replace("N17.9", f"N17.{number % 3}")
        for number in range(40)
        for line in blocks("own-data", "csv")[0].splitlines()[bool(number) :]
    ]
    splits = [f"{50_000 + n},{('train', 'validation', 'test')[n % 3]}" for n in range(PATIENTS)]
    for name, text in {
        "ndc_to_atc.csv": "ndc,atc4\n00378-0032-01,C07AB\n",
        "my-split.csv": "\n".join(["patient,split", *splits]),
        "events.csv": "\n".join(events),
        "my-relations.csv": blocks("relations", "csv")[0],
        "2018_I10gem.txt": "I509    4280  10000\nR4020   NoDx  11000\n",
        "2018_I9gem.txt": "0389  A419    10000\n",
        "aki.toml": blocks("walkthrough", "toml")[0],
        "diabetes.cypher": blocks("walkthrough", "cypher")[-1],
        "ccs.csv": blocks("export", "csv")[0],
        "my-changes.toml": blocks("settings", "toml")[0],
    }.items():
        (folder / name).write_text(text)

    configure = config.Configuration.__init__
    encoder = build.NameEncoder
    choose = command._choose_dataset

    def configure_tiny(configuration, *sources, **name):
        configure(configuration, *sources, **name)
        configuration.layers.append(Layer(TINY_BACKBONE | FEW_TREES, "tiny", preset="tiny"))

    def choose_first(db, wanted):
        """A page does not know of the dataset that an earlier one has evaluated on."""
        return choose(db, wanted or ("mimic3" if "mimic4" in loaded_datasets(db) else None))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(command, "_choose_dataset", choose_first)
        patch.chdir(folder)
        patch.setenv("KGTOOL_HOME", str(server_home.root))
        patch.setattr("webbrowser.open", lambda url: None)
        patch.setattr(build, "NameEncoder", lambda _, *others: encoder(ENCODER, *others))
        patch.setattr("kgtool.comparison.plan.SEEDS", 1)
        patch.setattr(config.Configuration, "__init__", configure_tiny)
        yield folder


def text_of(page):
    return (ROOT / "docs" / f"{page}.md").read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", text_of(page), re.DOTALL)


def a_patient(number):
    query = """MATCH (p:Patient) WHERE p.death IS NULL AND COUNT { (p)-[:HAD_VISIT]->() } > 1
        AND p.dataset <> 'mimic4' RETURN p.id AS id ORDER BY id"""
    return kgtool.query(query)[number]["id"]


def a_label_file():
    query = """MATCH (p:Patient {dataset: 'mimic3'})-[:HAD_VISIT]->(v)
        RETURN p.id, v.admitted + duration('PT9H'), v.position % 2"""
    header = blocks("questions", "csv")[0].splitlines()[0].split(",")
    pd.DataFrame(kgtool.query(query)).to_csv("icu-transfer.csv", header=header, index=False)
    return "icu-transfer.csv"


STAND_INS = {
    "icu-transfer.csv": a_label_file,
    "10006": lambda: a_patient(0),
    "10011": lambda: a_patient(1),
    "C0018801": lambda: kgtool.annotate("heart failure").mentions[0].cui,
    "DIR": lambda: kgtool.open_export().path,
    "mimic3-umls-strict-1a2b3c4d": lambda: kgtool.open_export().path,
    "work/runs/mmugl-umls-seed0-5e6f7a8b": lambda: kgtool.open_run(home="work").path,
    "UMLS_EXPORT": lambda: kgtool.export_graph().path,
    "TREE_EXPORT": lambda: kgtool.export_graph("icd-atc").path,
    "$graph": lambda: "icd-atc",
}


def run_shell(script):
    for piped, line in re.findall(r'(?:echo "(.*)" \| |^ *|&& )kgtool ([^&\n]*)', script, re.M):
        words = shlex.split(line, comments=True)
        if "--experiment" not in words:
            words = [str(STAND_INS[word]()) if word in STAND_INS else word for word in words]
            result = CliRunner().invoke(main, words, input=piped, catch_exceptions=False)
            assert result.exit_code == 0 and result.stdout.strip(), (line, result.stderr)
            yield line


def run_cypher(query):
    (visit,) = kgtool.query("MATCH (v)-[:MENTIONS {negated: true}]->() RETURN v LIMIT 1")
    assert kgtool.query(query, {"dataset": "mimic3", "visit": visit["v"]["id"]}), query
    yield query


def run_python(code):
    exec(code, {})
    yield code


@pytest.mark.parametrize("page", PAGES)
def test_the_page_runs(page, folder, server_home):
    if page in AFRESH:
        wipe(server_home)
    runners = {"sh": run_shell, "console": run_shell, "cypher": run_cypher, "python": run_python}
    examples = re.findall(rf"```({'|'.join(runners)})\n(.*?)```", text_of(page), re.DOTALL)
    assert [done for language, text in examples for done in runners[language](text)]


def test_no_page_is_left_out():
    names = {path.stem for path in (ROOT / "docs").glob("*.md")}
    assert names == {*PAGES, *WITHOUT_EXAMPLES, *ELSEWHERE} - {"../README"}
    assert not any(blocks(page, "(?:sh|console|cypher|python)") for page in WITHOUT_EXAMPLES)


@pytest.mark.parametrize("page", PAGES + WITHOUT_EXAMPLES + ELSEWHERE)
def test_links_lead_somewhere(page):
    source = ROOT / "docs" / f"{page}.md"
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = source.parent / name if name else source
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in {re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings}
