import numpy as np

from kgtool.export.lab_levels import without_level
from tests.exports import make_export, visit

NAN = float("nan")


def labs_of(folder, results, training=range(1, 102)):
    patients = {f"t{n}": ("train", [visit(0, ["401.1"], labs=[("1.1", n, 0)])]) for n in training}
    export = make_export(folder, patients | {"z": ("test", [visit(0, ["401.1"], labs=results)])})
    return export, export.visits.slice(len(patients)).to_pylist()[0]


def test_a_level_counts_from_when_it_was_first_reached_by_the_training_patients_cuts(tmp_path):
    values = [NAN, 51, 50, 52, 900, 6, -5]
    export, row = labs_of(tmp_path, [("1.1", value, day) for day, value in enumerate(values)])
    assert export.manifest["lab_cuts"] == {"LOINC:1.1": [6, 16, 31, 51, 71, 86, 96]}
    assert row["labs"] == [f"LOINC:1.1{end}" for end in ("", " <= 51", " > 51", " > 96", " <= 6")]
    assert [time.day for time in row["lab_times"]] == [1, 2, 4, 5, 6]
    assert row["lab_values"] == [0, 51, 52, 900, 6]
    codes = export.graph.codes.set_index("key")
    assert codes["name"]["LOINC:1.1 > 96"] == "LOINC:1.1 above 96"
    above = codes["ancestors"]["LOINC:1.1 > 96"][:4].tolist()
    assert above == ["LOINC:1.1 > 86", "LOINC:1.1 > 71", "LOINC:1.1 > 51", "LOINC:1.1"]
    assert {without_level(key) for key in row["labs"]} == {"LOINC:1.1"}
    values = export.to_hetero_data()["visit", "measured", "concept"].lab_values
    np.testing.assert_array_equal(values[-5:], row["lab_values"])


def test_a_rare_test_has_no_levels(tmp_path):
    export, row = labs_of(tmp_path, [("1.1", 5, 0), ("1.1", 50, 1)], training=range(19))
    assert row["labs"] == ["LOINC:1.1"] and not export.manifest["lab_cuts"]
