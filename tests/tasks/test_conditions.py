import numpy as np
import pandas as pd
import pytest

import kgtool
from kgtool.data.cohort import Cohort
from kgtool.errors import KgtoolError
from kgtool.export.taxonomy import Taxonomy
from kgtool.tasks.code_sets import CodeSet
from kgtool.tasks.condition import OTHER_SYSTEM, Condition
from kgtool.tasks.question import Question
from tests.exports import make_export, random_patients, visit

EQUIVALENTS = {
    "ICD10CM:N17.9": ["ICD9CM:584.9"],
    "ICD10CM:N17.1": ["ICD9CM:583.6", "ICD9CM:584.6"],
    "ICD10CM:N05.9": ["ICD9CM:583.6", "ICD9CM:583.9", "ICD9CM:584.6"],
    "ICD9CM:583.6": ["ICD10CM:N17.1"],
}
PARENTS = {
    "ICD9CM:584.6": ["ICD9CM:584"],
    "ICD9CM:584.9": ["ICD9CM:584", "C2"],
    "C2": ["C1"],
    "C1": [],
}


@pytest.fixture(scope="module")
def graph(tmp_path_factory):
    codes = ["584.9", "584.5", "583.6", "5849.1", *(key for key in EQUIVALENTS if "N" in key)]
    export = make_export(tmp_path_factory.mktemp("codes"), {"a": ("train", [visit(0, codes)])})
    names = [None, None, "Acute renal failure", "Kidney failure"]
    table = pd.DataFrame({"key": list(PARENTS), "name": names, "parent": list(PARENTS.values())})
    table = table.explode("parent").astype("str")
    return Taxonomy(EQUIVALENTS, table).added_to(export.graph)


@pytest.mark.parametrize(
    ("code_set", "expected"),
    [
        (CodeSet(("icd-9:584",)), {"584.9", "584.5", "N17.9", "N17.1"}),
        (CodeSet(("ICD9CM:5849",)), {"584.9", "5849.1", "N17.9"}),
        (CodeSet(("ICD9CM:584", "ICD10CM:N17.9")), {"584.9", "584.5", "N17.9"}),
        (CodeSet(("ICD10CM:N17",)), {"N17.9", "N17.1", "583.6"}),
        (CodeSet(("ICD10CM:N17",), exclude=("ICD9CM:583",)), {"N17.9", "N17.1"}),
        (CodeSet(concepts=("c1",)), {"584.9", "N17.9"}),
        (CodeSet(concepts=("kidney  Failure",)), {"584.9", "N17.9"}),
    ],
)
def test_a_name_takes_its_descendants_and_their_equivalents(graph, code_set, expected):
    assert set(graph.codes["key"][code_set.taken(graph).notna()].str.partition(":")[2]) == expected


@pytest.mark.parametrize("first_onset", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_a_horizon_agrees_with_a_loop_over_the_visits(tmp_path, seed, first_onset):
    patients = random_patients(seed, 40)
    values = {"codes": "ICD9CM:486", "horizon_days": 40, "first_onset": first_onset}
    question = Question(Condition.of("c", values)(), Cohort.of(make_export(tmp_path, patients)))
    expected = {}
    for id_, (_, visits) in patients.items():
        has = [any(code.startswith("486") for code in each["diagnoses"]) for each in visits]
        for n, each in enumerate(visits):
            end = each["day"] + each["stay"] + 40
            if not (each["died"] or (first_onset and any(has[: n + 1]))):
                later = range(n + 1, len(visits))
                expected[f"{id_}-{n}"] = any(has[m] and visits[m]["day"] < end for m in later)
    ids = np.asarray(question.cohort.visits["visit"])[question.eligible]
    truth = question.labels.truth[question.eligible].toarray()[:, 0]
    assert dict(zip(ids, truth, strict=True)) == expected and 0 < truth.mean() < 1


def test_a_system_without_a_code_of_the_condition_cannot_deny_it(tmp_path):
    visits = [visit(0, ["584.9"]), visit(100, ["250.0"]), visit(110, ["ICD10CM:N17.9"])]
    export = make_export(tmp_path, {"a": ("train", visits)})
    task = Condition.of("aki", {"codes": ["ICD9CM:584"], "horizon_days": 30})()
    assert Question(task, Cohort.of(export)).unscorable[OTHER_SYSTEM].tolist() == [
        False,
        True,
        True,
    ]
    table = pd.DataFrame(
        {"key": ["ICD9CM:584.9"], "name": None, "parent": "ICD9CM:584"}, dtype="str"
    )
    mapped = Taxonomy(EQUIVALENTS, table).added_to(export.graph)
    question = Question(task, Cohort(mapped, export.visits, export.manifest))
    assert question.eligible.all() and question.labels.truth.toarray()[:, 0].tolist() == [0, 1, 0]


def test_the_run_lists_what_was_taken_and_repeats_the_history_as_a_baseline(tmp_path):
    make_export(tmp_path / "home", random_patients(0, 100))
    (tmp_path / "lung.toml").write_text('codes = ["ICD9CM:486", "ICD9CM:999"]\nhorizon_days = 5')
    run = kgtool.train(
        tmp_path / "lung.toml", model="frequency", horizon_days=90, home=tmp_path / "home"
    )
    assert set(run.predictions["label"]) == {"lung within 90 days"}
    assert "no code in use matches ICD9CM:999" in str(run) and "lung takes ICD9CM:486.0" in str(run)
    assert run.metrics["last_visit"].notna().any()
    (tmp_path / "lung.toml").unlink()
    assert "under ICD9CM:486" in kgtool.write_report(home=tmp_path / "home").path.read_text()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('code = ["ICD9CM:486"]', "no key of a condition named code"),
        ("horizon_days = 3", "names nothing"),
        ('codes = ["486"]', "needs its system"),
        ("codes = [486]", "should be a valid string"),
        ('codes = ["ICD9CM:486"]\nhorizon_days = -1', "horizon_days should be greater"),
        ('concepts = ["ICD9CM:486.9"]', r"nothing matches ICD9CM:486.9 \(did you mean"),
    ],
)
def test_a_mistake_in_the_file_is_named(tmp_path, text, message):
    make_export(tmp_path / "home", random_patients(0, 10))
    (tmp_path / "c.toml").write_text(text)
    with pytest.raises(KgtoolError, match=message):
        kgtool.train(tmp_path / "c.toml", model="frequency", home=tmp_path / "home")
