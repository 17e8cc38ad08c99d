"""Which files of a download are read, and what is said of the others."""

import gzip
import os
import shutil
import zipfile
from pathlib import Path

import pytest

import kgtool
from kgtool.demo.generate import write_mimic, write_synthea
from kgtool.errors import KgtoolError
from kgtool.loaders.mimic.reader import read_mimic
from kgtool.loaders.synthea.reader import read_synthea
from kgtool.loaders.umls.reader import read_umls
from tests.files import small_release, write_mimic3

ORDERS = [(1, 900, name) for name in "abc"]


def zipped(folder):
    return Path(shutil.make_archive(folder, "zip", folder.parent, folder.name))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("PRESCRIPTIONS.sas7bdat", "Cannot read the format"),
        ("prescriptions.mystery", "Cannot read the format"),
        ("PRESCRIPTIONS.csv.gz.part", "unfinished download"),
    ],
)
def test_a_table_that_cannot_be_read_is_not_passed_over(stage, tmp_path, name, message):
    (write_mimic3(tmp_path) / name).touch()
    with pytest.raises(KgtoolError, match=message) as refusal:
        stage(read_mimic, tmp_path)
    assert name in str(refusal.value)


@pytest.mark.parametrize("name", ["PRESCRIPTIONS (1).csv", "prescriptions - Copy.csv"])
def test_a_copy_is_read_if_it_is_alone_or_alike(stage, tmp_path, name):
    orders = write_mimic3(tmp_path, prescriptions=ORDERS) / "prescriptions.csv"
    shutil.copy(orders, tmp_path / name)
    (tmp_path / "prescriptions.sql").touch()
    assert stage(read_mimic, tmp_path).size("prescribed") == 3
    orders.unlink()
    assert stage(read_mimic, tmp_path).size("prescribed") == 3


def test_two_versions_of_a_table_are_refused(stage, tmp_path):
    orders = write_mimic3(tmp_path / "mimic", prescriptions=ORDERS) / "prescriptions.csv"
    names = small_release(tmp_path / "umls") / "MRCONSO.RRF"
    for read, file in {read_mimic: orders, read_umls: names}.items():
        file.with_name(f"{file.name}.gz").write_bytes(gzip.compress(file.read_bytes()))
        stage(read, file.parent)
        file.write_bytes(b"".join(file.read_bytes().splitlines(keepends=True)[:2]))
        with pytest.raises(KgtoolError, match=f"Both .*{file.name} and .*{file.name}.gz"):
            stage(read, file.parent)


def test_a_folder_that_cannot_be_read_is_named(stage, tmp_path, monkeypatch):
    """Root may read any folder, so the system's refusal is imitated."""
    (closed := write_mimic3(tmp_path) / "hosp").mkdir()

    def scandir(path, original=os.scandir):
        if str(path) == str(closed):
            raise PermissionError(13, "Permission denied", path)
        return original(path)

    monkeypatch.setattr(os, "scandir", scandir)
    with pytest.raises(KgtoolError, match=f"{closed}: permission denied"):
        stage(read_mimic, tmp_path)


def test_the_report_lists_the_files_read_and_the_tables_absent(home, tmp_path):
    (write_mimic3(tmp_path) / "PRESCRIPTIONS_part2.csv").touch()
    text = str(kgtool.load_mimic(tmp_path, home=home))
    assert "Not read, as no table has that name: PRESCRIPTIONS_part2.csv" in text
    assert "Files read: patients.csv, admissions.csv, diagnoses_icd.csv\n" in text
    assert (
        "Tables absent: d_icd_diagnoses, procedures_icd, prescriptions, labevents, noteevents"
        in text
    )


def test_a_zip_gives_what_its_folder_does(stage, tmp_path):
    mimic = write_mimic(tmp_path / "mimic-iv", patients=3, version=4)
    whole = stage(read_mimic, mimic).fingerprint()
    assert stage(read_mimic, zipped(mimic)).fingerprint() == whole
    notes = zipped((mimic / "note").rename(tmp_path / "notes"))
    assert stage(read_mimic, zipped(mimic), notes=notes).fingerprint() == whole
    synthea = write_synthea(tmp_path / "csv", patients=3)
    assert (
        len({stage(read_synthea, path).fingerprint() for path in (synthea, zipped(synthea))}) == 1
    )


def test_a_fault_inside_a_zip_is_named_by_the_users_path(stage, tmp_path):
    archive = zipped(write_mimic3(tmp_path / "mimic", admissions=[(1, 900, "someday")]))
    with zipfile.ZipFile(archive, "a") as opened:
        opened.writestr("../../patients.csv", "outside")
    with pytest.raises(KgtoolError, match=f"^{archive}/mimic/admissions.csv has the time"):
        stage(read_mimic, archive)


@pytest.mark.parametrize(
    ("read", "write"), [(read_umls, small_release), (read_mimic, write_mimic3)]
)
def test_a_zip_in_deflate64_says_to_unpack_it(stage, tmp_path, read, write):
    archive = zipped(write(tmp_path / "download"))
    with zipfile.ZipFile(archive, "a") as opened:
        opened.writestr("README", "")
        for member in opened.infolist():
            member.compress_type = 9
    with pytest.raises(KgtoolError, match=r"download\.zip is compressed with Deflate64.*Unpack"):
        stage(read, archive)


def test_names_and_types_alone_are_enough_for_notes(home, tmp_path):
    release = small_release(tmp_path / "umls")
    for table in ("MRREL", "MRSAT"):
        (release / f"{table}.RRF").unlink()
    assert "Without MRREL" in str(kgtool.load_umls(release, home=home))
    assert [found.cui for found in kgtool.annotate("No heart failure", home=home).mentions] == [
        "C2"
    ]
    kgtool.load_mimic(write_mimic3(tmp_path / "mimic"), home=home)
    with pytest.raises(KgtoolError, match="has no relations"):
        kgtool.export_graph(home=home)


def test_an_unfinished_table_of_umls_is_not_taken_for_an_absent_one(stage, tmp_path):
    (small_release(tmp_path) / "MRREL.RRF").rename(tmp_path / "MRREL.RRF.gz.part")
    with pytest.raises(KgtoolError, match=r"MRREL\.RRF\.gz\.part is not named"):
        stage(read_umls, tmp_path)
