import pytest

from kgtool.data.cohort import Cohort
from kgtool.runs.transfer import overlap_notices
from tests.exports import make_export, random_patients


@pytest.mark.parametrize(
    ("trained", "other", "warns"),
    [("mimic3", "mimic4", True), ("gbert", "mimic3", True), ("mimic3", "eicu", False)],
)
def test_datasets_from_one_hospital_may_overlap(tmp_path, trained, other, warns):
    export = make_export(tmp_path, random_patients(0, 10), dataset=trained)
    cohort = Cohort.of(make_export(tmp_path, random_patients(1, 10), dataset=other))
    assert bool(list(overlap_notices(export.manifest, cohort, export))) == warns
    assert not list(overlap_notices(export.manifest | {"dataset": "ward"}, cohort, None))
