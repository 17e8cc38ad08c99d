import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from kgtool.demo.course import simulate
from kgtool.demo.generate import write_mimic, write_umls
from kgtool.demo.table_files import RRF_COLUMNS


def rrf(release, name):
    names = [*RRF_COLUMNS[name].split(), "end"]
    path = release / "META" / f"{name}.RRF"
    return pd.read_csv(path, sep="|", names=names, dtype=str, keep_default_na=False, quoting=3)


def table(folder, name):
    (path,) = (path for path in folder.rglob("*") if path.name.lower() == f"{name}.csv.gz")
    return pd.read_csv(path, dtype=str).rename(columns=str.lower)


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return write_umls(tmp_path_factory.mktemp("umls"), concepts=2_000)


def test_the_listing_agrees_with_the_tables(release):
    for line in (release / "META/MRFILES.RRF").read_text().splitlines():
        name, _, _, columns, rows, size, _ = line.split("|")
        content = (release / "META" / name).read_bytes()
        assert (len(content), content.count(b"\n")) == (int(size), int(rows))
        assert content.count(b"|") == int(rows) * int(columns)


def test_relations_are_mirrored_and_point_the_right_way(release):
    atoms, relations = rrf(release, "MRCONSO"), rrf(release, "MRREL")
    pairs = set(zip(relations.CUI1, relations.CUI2, strict=True))
    assert pairs == {(b, a) for a, b in pairs}
    assert set(relations.CUI1) <= set(atoms.CUI) == set(rrf(release, "MRSTY").CUI)
    code = atoms.set_index("AUI").CODE
    up = relations[relations.REL == "PAR"]
    parent = dict(zip(up.AUI1.map(code), up.AUI2.map(code), strict=True))
    assert (parent["428.0"], parent["428"]) == ("428", "390-459.99")
    assert (parent["I50"], parent["C07AB02"]) == ("I00-I99", "C07AB")


@pytest.mark.parametrize("version", [3, 4])
def test_mimic_uses_only_what_the_umls_knows(release, tmp_path, version):
    folder = write_mimic(tmp_path, patients=1_100, version=version, concepts=2_000, more_notes=1)
    visits, diagnoses = table(folder, "admissions"), table(folder, "diagnoses_icd")
    assert visits.hadm_id.is_unique and not visits.hadm_id.is_monotonic_increasing
    assert table(folder, "patients").subject_id.nunique() == 1_100
    assert set(diagnoses.hadm_id) == set(visits.hadm_id)
    codes = diagnoses["icd9_code" if version == 3 else "icd_code"]
    assert set(codes) <= set(rrf(release, "MRCONSO").CODE.str.replace(".", ""))
    assert set(table(folder, "prescriptions").ndc) - set(rrf(release, "MRSAT").ATV) == {"0"}
    notes = table(folder, "noteevents" if version == 3 else "discharge")
    assert set(notes.hadm_id) == set(visits.hadm_id)


def test_a_seed_fixes_the_bytes_and_writing_again_replaces_them(tmp_path):
    def content(seed):
        folder = write_mimic(tmp_path, patients=5, seed=seed)
        return [path.read_bytes() for path in sorted(folder.iterdir())]

    assert content(0) == content(0) != content(1)


def test_stays_follow_one_another_and_end_with_death():
    stays = simulate(600, np.random.default_rng(0)).table
    following = stays.groupby("patient").admitted.shift(-1)
    assert 2 < len(stays) / 600 < 3
    assert not (following <= stays.discharged).any()
    assert stays.died.any() and following[stays.died].isna().all()


def test_diagnoses_predict_an_early_return():
    stays = simulate(600, np.random.default_rng(0))
    gap = stays.table.groupby("patient").admitted.shift(-1) - stays.table.discharged
    soon, known = gap < pd.Timedelta(days=15), (stays.table.patient < 400).to_numpy()
    model = LogisticRegression().fit(stays.diagnoses[known], soon[known])
    assert roc_auc_score(soon[~known], model.decision_function(stays.diagnoses[~known])) > 0.75
