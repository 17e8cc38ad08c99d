"""One generated hospital in each format, from its files to a model's batches."""

import numpy as np
import pandas as pd
import pytest

import kgtool
from kgtool.demo.formats import FORMATS, Hospital, make_hospital, write_hospital
from kgtool.demo.run import ENCODER
from kgtool.errors import KgtoolError
from kgtool.tasks import TASKS
from tests.files import atom, small_release, write_files
from tests.graphs import snapshot, wipe
from tests.loaders.test_omop import TABLES, write_athena
from tests.problems import AtOneDay, problem_of, seen, tiny

TWIN = 1000
DAY = pd.Timedelta(days=1)


def load(home, hospital, folder, format_, **options):
    write_hospital(hospital, folder, format_)
    maps = [folder / "drug-map.csv"] if format_ == "mimic" else []
    return kgtool.load_dataset(format_, folder, drug_maps=maps, home=home, **options)


def with_twins(hospital, chosen, charted):
    """Each chosen patient's twin has another future, from 24 hours into their last stay."""
    patients, visits, events = (
        table.query("patient in @chosen", local_dict={"chosen": chosen}).copy()
        for table in hospital
    )
    last = visits.groupby("patient").tail(1).set_index("patient")
    is_future = events["time"] > events["patient"].map(last["admitted"]) + DAY
    if not charted:
        is_billed = events["kind"].isin(["diagnosis", "procedure"])
        is_future |= is_billed & events["visit"].isin(last["visit"])
    events.loc[is_future, "item"] += 1
    events.loc[is_future, "value"] *= -3
    is_last = visits["visit"].isin(last["visit"])
    visits.loc[is_last, "discharged"] += 3 * DAY
    visits.loc[is_last, "died"] ^= True
    for table in (patients, visits, events):
        table[table.columns.intersection(["patient", "visit"])] += TWIN
    return Hospital(*map(pd.concat, zip(hospital, (patients, visits, events), strict=True)))


@pytest.mark.parametrize("format_", FORMATS)
def test_nothing_after_the_prediction_time_reaches_a_model(home, tmp_path, monkeypatch, format_):
    monkeypatch.setitem(TASKS, AtOneDay.name, AtOneDay)
    chosen = list(range(1, 9))
    hospital = with_twins(make_hospital(24), chosen, charted=format_ == "eicu")
    report = load(home, hospital, tmp_path / "files", format_)
    assert report.graph["Visit"] == len(hospital.visits)
    splits = hospital.patients.assign(
        split=lambda p: np.where((p["patient"] % TWIN).isin(chosen), "test", "train")
    )
    splits.to_csv(tmp_path / "split.csv")
    export = kgtool.export_graph("icd-atc", split=tmp_path / "split.csv", home=home)
    assert export.manifest["lab_cuts"]
    problem = problem_of(export, "mmugl", AtOneDay.name)
    last = export.visits.to_pandas().groupby("patient")["visit"].last()
    own, twins = ([last[str(patient + shift)] for patient in chosen] for shift in (0, TWIN))
    assert seen(problem, own) == seen(problem, twins)

    # What is known by then does reach it, and billing codes are not, although dated at admission.
    samples = problem.samples["test"]
    batch = samples.batch(np.arange(len(samples)))
    shown = {name for name, bags in batch.visits.bags.items() if bags.sizes[batch.current].any()}
    assert shown == {"drugs", "labs", *(["diagnoses", "procedures"] if format_ == "eicu" else [])}
    if format_ == "eicu":
        with pytest.raises(KgtoolError, match="does not say what happened after a discharge"):
            kgtool.train("readmission", model="frequency", home=home)


def test_a_lab_value_is_learned_explained_and_scored_in_added_patients(home, tmp_path):
    hospital = make_hospital(220, labs=(24, 3))
    first, later = (
        Hospital(*(table[(table["patient"] > 200) == is_later] for table in hospital))
        for is_later in (False, True)
    )
    load(home, first, tmp_path / "first", "tables", name="our-ward")
    kgtool.export_graph("icd-atc", home=home)
    config = tiny("boosted-trees", {"inputs": ["labs"]})
    run = kgtool.train("mortality", model="boosted-trees", config=config, home=home)
    assert run.metrics.query("split == 'test' and metric == 'auroc'")["value"].item() > 0.9
    load(home, later, tmp_path / "later", "tables", name="our-ward", add=True)
    scores = kgtool.predict(home=home).scores.astype({"visit": int}).merge(later.visits, on="visit")
    assert scores.groupby("died")["score"].mean().diff()[True] > 0.1
    worst = scores.nlargest(1, "score").iloc[0]
    explained = kgtool.Explainer(home=home).patient(worst["patient_x"], visit=str(worst["visit"]))
    assert explained.drivers[0].key.startswith("LAB:50800 > ")
    about = "MATCH (:Raises)-[:ABOUT]->(code:Code) RETURN DISTINCT code.code AS code"
    assert {"code": "50800"} in kgtool.query(about, home=home)


@pytest.mark.parametrize("format_", ["tables", "omop"])
def test_events_added_in_any_parts_give_the_graph_of_one_load(home, tmp_path, format_):
    hospital = make_hospital(4)
    outside = hospital.events.tail(6).assign(time=lambda rows: rows["time"] - 400 * DAY)
    hospital = hospital._replace(events=pd.concat([hospital.events, outside], ignore_index=True))

    def content():
        """Counts of rows hold only if a visit comes whole."""
        kgtool.query("MATCH ()-[e]->() REMOVE e.count, e.orders, e.coded, e.main", home=home)
        return [
            line for line in snapshot(home) if '["Load"]' not in line and '[["Drug"], {' not in line
        ]

    load(home, hospital, tmp_path / "whole", format_)
    whole = content()
    wipe(home)
    for part in (1, 0):
        half = hospital._replace(events=hospital.events[part::2])
        write_hospital(hospital, tmp_path / str(part), format_)
        vocabulary = {file: file.read_bytes() for file in tmp_path.glob(f"{part}/athena/*")}
        write_hospital(half, tmp_path / str(part), format_)
        for file, text in vocabulary.items():
            file.write_bytes(text)
        kgtool.load_dataset(format_, tmp_path / str(part), add=True, home=home)
    assert content() == whole


def test_names_keep_datasets_apart(home, tmp_path):
    events = write_files(
        tmp_path, events="patient,time,system,code,name\n1,2020-01-01,ICD9,4280,CHF"
    )
    for name in ("North-1", "south"):
        assert kgtool.load_tables(events, name=name, home=home).source == name
    assert kgtool.load_tables(events, name="south", home=home).method == "unchanged"
    query = "MATCH (p:Patient)-->()-->(c) RETURN p.dataset AS name, c.name AS code ORDER BY name"
    assert kgtool.query(query, home=home) == [
        {"name": n, "code": "CHF"} for n in ("North-1", "south")
    ]
    write_hospital(make_hospital(1), tmp_path / "eicu", "eicu")
    for name, message in {
        "south": "taken by a load of tables",
        "umls": "uses the name",
        "a`b": "will not do",
    }.items():
        with pytest.raises(KgtoolError, match=message):
            kgtool.load_eicu(tmp_path / "eicu", name=name, home=home)


def test_drugs_get_classes_however_they_are_given(home, tmp_path):
    events = """patient,time,system,code,kind,name
        ndc,2020-01-01,NDC,00378003201,,
        rxnorm,2020-01-01,RxNorm,866514,,
        atc,2020-01-01,ATC,C07AB02,,
        name,2020-01-01,name,Metoprolol Tartrate 25 mg,,
        named code,2020-01-01,ours,7,drug,metoprolol
        same code,2020-01-01,ours,7,drug,Lopressor
        other code,2020-01-01,ours,8,drug,"""
    kgtool.load_tables(write_files(tmp_path, events=events), home=home)
    kgtool.load_umls(small_release(tmp_path / "umls"), home=home)
    query = """MATCH (p:Patient)-->()-->()-[e:CLASSIFIED_AS]->(c)
        RETURN p.id AS id, [c.code, e.via] AS way"""
    assert {row["id"]: row["way"] for row in kgtool.query(query, home=home)} == {
        "ndc": ["C07AB", "ndc"], "rxnorm": ["C07AB", "rxcui"], "atc": ["C07AB", "source"],
        "name": ["C07AB", "name"], "named code": ["C07AB", "name"], "same code": ["C07AB", "name"],
        "other code": ["8", "code"],
    }  # fmt: skip


def test_omops_vocabulary_is_a_graph_without_umls_and_joins_it(home, tmp_path):
    def pairs():
        graph = kgtool.export_graph(encoder=ENCODER, split=split, home=home).graph
        (edges,) = graph.edges.values()
        return set(map(tuple, graph.nodes["name"].to_numpy()[edges.edge_index.T]))

    split = write_files(tmp_path, split="patient,split\n2,train") / "split.csv"
    files = write_files(tmp_path / "cdm", **TABLES)
    kgtool.load_omop(files, vocabulary=write_athena(tmp_path / "athena"), home=home)
    failure = 'Heart "failure'
    assert pairs() >= {("Heart failure, unspecified", failure), (failure, "Heart disease")}
    with pytest.raises(KgtoolError, match="differ in their vocabulary"):
        kgtool.load_omop(files, add=True, home=home)
    extra = [atom("C9", "Cardiac failure", "SNOMEDCT_US", "84114007")]
    kgtool.load_umls(small_release(tmp_path / "umls", extra=extra), home=home)
    assert ("Cardiac failure", "Heart disease") in pairs()
