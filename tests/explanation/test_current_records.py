"""Predicting and explaining after the graph has changed."""

from urllib.parse import parse_qs, urlsplit

import pytest

import kgtool
from kgtool.demo.generate import write_mimic, write_umls
from kgtool.demo.run import ENCODER
from kgtool.errors import KgtoolError
from tests.exports import TINY
from tests.files import write_mimic3, write_table
from tests.graphs import wipe


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    write_umls(folder / "umls"), write_mimic(folder / "mimic", patients=60)
    return folder


@pytest.fixture(scope="module")
def home(server_home, files):
    wipe(server_home)
    kgtool.load_umls(files / "umls", home=server_home)
    kgtool.load_mimic(files / "mimic", home=server_home)
    return server_home


@pytest.fixture(scope="module")
def run(home):
    kgtool.extract(home=home)
    kgtool.export_graph(encoder=ENCODER, home=home)
    return kgtool.train("readmission", config=TINY, home=home)


def a_patient(home, split, number=0):
    visits = kgtool.open_export(home=home).visits.to_pandas()
    return visits.query("split == @split and death.isna()")["patient"].unique()[number]


def a_stay(folder, patient, visit, **tables):
    return write_mimic3(
        folder,
        patients=[(patient,)],
        admissions=[(patient, visit, "2300-01-01 08:00:00", "2300-01-05 08:00:00")],
        diagnoses_icd=[(patient, visit, "4280")],
        **tables,
    )


def whole_stay(folder, patient, visit):
    orders = [(patient, visit, "Furosemide", "", "PO", "2300-01-02")]
    notes = [(patient, visit, 10**6 + visit, "Fever and cough.", "Nursing", "2300-01-02")]
    return a_stay(folder, patient, visit, prescriptions=orders, noteevents=notes, procedures_icd=[])


def test_loaded_notes_are_left_out_of_an_export_only_when_told(home):
    with pytest.raises(KgtoolError, match=r"Run `kgtool extract`, or give --no-notes"):
        kgtool.export_graph(encoder=ENCODER, home=home)
    export = kgtool.export_graph(encoder=ENCODER, notes=False, device="cpu", home=home)
    assert export.manifest["statistics"]["mentions"] == 0


def test_dated_orders_are_known_from_the_end_of_their_day(home, run):
    orders = (
        kgtool.open_export(home=home)
        .visits.to_pandas()
        .explode("drug_times")
        .dropna(subset="drug_times")
    )
    times = orders["drug_times"].astype("M8[s]")
    assert ((times.dt.time.astype(str) == "23:59:59") | (times == orders["discharged"])).all()
    first_day = kgtool.train(
        "medication", model="frequency", config={"first_day_drugs": True}, publish=False, home=home
    )
    true = first_day.predictions.query("truth")
    dated = """MATCH (v:Visit)-[order:PRESCRIBED]->()-[:CLASSIFIED_AS]->(class) WHERE v.id IN $ids
        AND (date(order.start) = date(v.admitted) OR v.discharged < v.admitted + duration('P1D'))
        RETURN DISTINCT v.id AS visit, 'ATC:' + class.code AS label"""
    rows = kgtool.query(dated, {"ids": true["visit"].unique().tolist()}, home=home)
    labels = first_day.manifest["tasks"]["medication"]["labels"]
    assert set(zip(true["visit"], true["label"], strict=True)) == {
        (row["visit"], row["label"]) for row in rows if row["label"] in labels
    }
    assert "dated on the day of admission" in str(first_day)


def test_each_patient_has_their_own_split_and_link(home, run):
    for split in ("train", "test", "validation"):
        patient = a_patient(home, split)
        found = kgtool.predict(patient, run=run.path, home=home)
        assert set(found.scores["split"]) == {split}
        (query,) = parse_qs(urlsplit(found.link.url).query)["arg"]
        assert {row["a"][0]["id"] for row in kgtool.query(query, home=home)} == {patient}
    held_out = """MATCH (p:Prediction) WHERE p.split <> 'train'
        RETURN count(p) AS n, count(p.correct) AS known"""
    count = run.published.predictions
    assert kgtool.query(held_out, home=home) == [{"n": count, "known": count}]


def test_another_extraction_is_refused_and_extract_keeps_its_settings(home, run, caplog):
    patient = a_patient(home, "test")
    before = kgtool.predict(patient, run=run.path, home=home).scores
    kgtool.extract(types="T184", best_match=False, home=home)
    assert kgtool.extract(home=home).notes == 0
    with pytest.raises(KgtoolError, match="kgtool extract --best-match --types paper"):
        kgtool.predict(patient, run=run.path, home=home)
    explained = kgtool.Explainer(run.path, home=home).patient(patient)
    assert explained.score == pytest.approx(before["score"].iloc[-1], abs=1e-5)
    assert "as it was exported" in caplog.text
    kgtool.extract(types="paper", best_match=True, home=home)
    assert kgtool.predict(patient, run=run.path, home=home).scores.equals(before)


def test_a_new_visit_is_predicted_and_explained_as_the_last(home, run, tmp_path):
    patient = a_patient(home, "test", 1)
    explainer = kgtool.Explainer(run.path, home=home)
    kgtool.load_mimic(whole_stay(tmp_path / "more", patient, 7), add=True, home=home)
    with pytest.raises(KgtoolError, match="kgtool extract"):
        explainer.patient(patient)
    assert kgtool.extract(home=home).notes == 1
    last = kgtool.predict(run=run.path, home=home).scores.iloc[-1]
    found = explainer.patient(patient, html=tmp_path / "page.html")
    assert (found.visit, found.score) == ("7", pytest.approx(last["score"], abs=1e-5))
    assert (last["patient"], last["visit"], last["split"]) == (patient, "7", "test")
    assert (tmp_path / "page.html").stat().st_mode & 0o777 == 0o600


def test_new_patients_are_refused_until_they_have_the_tables_that_the_run_reads(
    home, run, tmp_path
):
    kgtool.load_mimic(a_stay(tmp_path / "a", 8, 8, noteevents=[]), add=True, home=home)
    with pytest.raises(KgtoolError, match="loaded without their orders"):
        kgtool.predict("8", run=run.path, home=home)
    kgtool.load_mimic(whole_stay(tmp_path / "b", 8, 8), add=True, home=home)
    kgtool.extract(home=home)
    assert list(kgtool.predict("8", run=run.path, home=home).scores["split"]) == ["new"]


def test_new_patients_whose_tables_are_empty_get_a_notice(home, run, tmp_path):
    kgtool.load_mimic(
        a_stay(tmp_path, 9, 9, prescriptions=[], noteevents=[], procedures_icd=[]),
        add=True,
        home=home,
    )
    text = str(kgtool.predict("9", run=run.path, home=home))
    assert "new visits has drugs" in text and "new visits has notes" in text


def test_other_drug_classes_are_refused(home, run, files, tmp_path):
    drug_map = write_table(tmp_path / "map.csv", "ndc atc4", [("11111222233", "A10BA")])
    kgtool.load_mimic(files / "mimic", drug_maps=drug_map, home=home)
    with pytest.raises(KgtoolError, match=r"drug maps of mimic3 .*--drug-map none"):
        kgtool.predict(a_patient(home, "test"), run=run.path, home=home)
    kgtool.load_mimic(files / "mimic", drug_maps="none", replace=True, home=home)
    kgtool.extract(home=home)
    assert kgtool.predict(a_patient(home, "test"), run=run.path, home=home).patients == 1
