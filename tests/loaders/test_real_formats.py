"""The open demos, against calculations in pandas."""

import pandas as pd
import pytest

from kgtool.loaders.eicu.reader import read_eicu
from kgtool.loaders.meds.reader import read_meds
from kgtool.loaders.mimic.reader import read_mimic
from kgtool.loaders.omop.reader import read_omop

BILLED = """SELECT DISTINCT had.tail, system, replace(code, '.', '')
    FROM diagnosed d JOIN had_visit had ON had.head = d.tail JOIN codes ON key = d.head
    WHERE system IN ('ICD9CM', 'ICD10CM')"""


def table(folder, name):
    return pd.read_csv(folder / f"{name}.csv.gz", dtype=str)


@pytest.fixture(scope="module")
def billed(shared_data):
    rows = table(shared_data / "mimic4-demo" / "hosp", "diagnoses_icd")
    systems = rows["icd_version"].map({"9": "ICD9CM", "10": "ICD10CM"})
    return set(zip(rows["subject_id"], systems, rows["icd_code"].str.strip(), strict=True))


def test_mimic4_has_the_same_billing_diagnoses_from_its_tables_and_from_meds(
    stage, shared_data, billed
):
    assert set(stage(read_mimic, shared_data / "mimic4-demo").rows(BILLED)) == billed
    staged = stage(read_meds, shared_data / "mimic4-demo-meds")
    assert set(staged.rows(BILLED)) == billed
    assert sum(count.read for count in staged.counts) == 916_166
    in_stays = "(FROM diagnosed JOIN visits ON id = tail WHERE time = discharged AND flags = [])"
    assert staged.size(in_stays) == 4506


def test_omop_has_every_billing_code_that_its_export_holds_in_the_right_version(
    stage, shared_data, billed
):
    folder = shared_data / "mimic4-demo-omop"
    subject = table(folder, "person").set_index("person_id")["person_source_value"]
    found = {(subject[id_], *code) for id_, *code in stage(read_omop, folder).rows(BILLED)}
    rows = table(folder, "condition_occurrence").query("condition_type_concept_id == '32821'")
    written = set(
        zip(rows["person_id"].map(subject), rows["condition_source_value"].str.strip(), strict=True)
    )
    assert {(patient, code) for patient, _, code in found} == written
    assert found <= billed and len(found) > 0.8 * len(billed)


def test_eicus_counts(stage, shared_data):
    folder = shared_data / "eicu-demo"
    staged = stage(read_eicu, folder)
    stays = table(folder, "patient")
    assert staged.size("patients") == stays["uniquepid"].nunique()
    assert staged.rows("SELECT id, site FROM visits") == sorted(
        zip(stays["patientunitstayid"], stays["hospitalid"], strict=True), key=str
    )
    rows = table(folder, "diagnosis")
    rows["code"] = rows["icd9code"].str.split(", ").fillna(rows["diagnosisstring"])
    codes = len(rows.explode("code").drop_duplicates(["patientunitstayid", "code"]))
    admission = table(folder, "admissionDx").query("admitdxpath.str.contains('All Diagnosis')")
    codes += len(admission.drop_duplicates(["patientunitstayid", "admitdxpath"]))
    codes += len(
        table(folder, "treatment").drop_duplicates(["patientunitstayid", "treatmentstring"])
    )
    assert staged.size("diagnosed") + staged.size("underwent") == codes
    orders = table(folder, "medication").query("drugordercancelled == 'No'")
    orders = orders.dropna(subset=["drugname", "drughiclseqno"], how="all")
    assert staged.column("SELECT sum(orders) FROM prescribed") == [len(orders)]
    tests = table(folder, "lab-subset").drop_duplicates(["patientunitstayid", "labname"])
    assert staged.size("measured") == len(tests)


def test_mimic3s_labs(stage, shared_data):
    staged = stage(read_mimic, shared_data / "mimic3-demo", labs=shared_data / "mimic3-demo-labs")
    rows = table(shared_data / "mimic3-demo-labs", "LABEVENTS").astype({"valuenum": float})
    tests = rows.groupby(["hadm_id", "itemid"])["valuenum"].agg(["size", "min", "max"])
    query = (
        """SELECT tail, head[11:], count, list_min("values"), list_max("values") FROM measured"""
    )
    found = pd.DataFrame(staged.rows(query), columns=["hadm_id", "itemid", *tests])
    pd.testing.assert_frame_equal(found.set_index(["hadm_id", "itemid"]).sort_index(), tests)
