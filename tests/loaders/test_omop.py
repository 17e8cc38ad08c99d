from datetime import datetime

import pytest

from kgtool.errors import KgtoolError
from kgtool.loaders.omop.reader import read_omop
from tests.files import write_files

CONDITIONS = (
    "person_id,visit_occurrence_id,condition_start_date,condition_concept_id,"
    "condition_source_concept_id,condition_source_value"
)
TABLES = {
    "PERSON": "PERSON_ID,GENDER_CONCEPT_ID,YEAR_OF_BIRTH\n-9007199254740993,8532,1950\n2,8507,1960",
    "VISIT_OCCURRENCE": """person_id,visit_occurrence_id,visit_concept_id,visit_start_date,visit_end_date,care_site_id,discharged_to_concept_id
        2,1,9201,2020-01-10,2020-01-14,5,0
        2,2,9202,2020-02-01,2020-02-20,0,0
        2,3,9203,2020-03-01,2020-03-01,,
        2,4,8870,2020-04-01,2020-04-03,,4216643""",
    "CONDITION_OCCURRENCE": f"{CONDITIONS}\n2,1,2020-01-10,11,21,I50.9",
}
# As Athena writes them: with tabs, no quoting, and each relation in both directions.
CONCEPTS = [
    (11, 'Heart "failure', "SNOMED", "Finding", 84114007),
    (12, "Heart disease", "SNOMED", "Finding", 56265001),
    (13, "Heart", "SNOMED", "Structure", 80891009),
    (14, "Unused disease", "SNOMED", "Finding", 111111),
    (21, "Heart failure, unspecified", "ICD10CM", "Code", "I50.9"),
    (22, "History of smoking", "ICD10CM", "Code", "Z87.891"),
    (31, "metoprolol 50 MG", "RxNorm", "Clinical Drug", 866514),
    (32, "Beta blockers", "ATC", "ATC 4th", "C07AB"),
    (41, "NA", "LOINC", "Lab Test", "2951-2"),
]
LINKS = [
    (21, 11, "Maps to"),
    (11, 12, "Is a"),
    (14, 12, "Is a"),
    (11, 11, "Maps to"),
    (11, 99, "Is a"),
]
LINKS += [(tail, 13, "Has finding site") for tail in (11, 12, 14)]
MIRRORS = {"Maps to": "Mapped from", "Is a": "Subsumes", "Has finding site": "Finding site of"}


def write_athena(folder):
    def text(header, rows):
        return "\n".join("\t".join(map(str, row)) for row in [header.split(), *rows])

    links = [*LINKS, *((head, tail, MIRRORS[name]) for tail, head, name in LINKS)]
    links = [*((*link, "") for link in links), (11, 14, "Is a", "D")]
    return write_files(
        folder,
        CONCEPT=text(
            "concept_id concept_name vocabulary_id concept_class_id concept_code", CONCEPTS
        ),
        CONCEPT_RELATIONSHIP=text(
            "concept_id_1 concept_id_2 relationship_id invalid_reason", links
        ),
        RELATIONSHIP=text(
            "relationship_id reverse_relationship_id",
            [*MIRRORS.items(), *zip(MIRRORS.values(), MIRRORS, strict=True)],
        ),
        CONCEPT_ANCESTOR=text("ancestor_concept_id descendant_concept_id", [(32, 31), (12, 11)]),
    )


@pytest.fixture
def read(stage, tmp_path):
    def run(athena=True, **tables):
        vocabulary = write_athena(tmp_path / "athena") if athena else None
        folder = write_files(tmp_path / "cdm", **TABLES | tables)
        return stage(read_omop, folder, vocabulary=vocabulary)

    return run


def test_only_inpatient_care_is_a_stay_and_long_ids_stay_whole(read):
    staged = read()
    assert staged.rows("SELECT id, sex FROM patients") == [("-9007199254740993", "F"), ("2", "M")]
    assert staged.rows("SELECT id, age, site, died, flags FROM visits") == [
        ("1", 60, "5", False, []),
        ("2", 60, None, False, ["outpatient"]),
        ("3", 60, None, False, ["outpatient"]),
        ("4", 60, None, True, []),
    ]


def test_the_vocabulary_gives_names_classes_and_what_the_codes_lead_to(read):
    staged = read(
        drug_exposure="person_id,drug_concept_id,drug_exposure_start_date\n2,31,2020-01-11",
        measurement="""person_id,measurement_concept_id,measurement_date,measurement_datetime,value_as_number
            2,41,2020-01-11,2020-01-11 06:00,140""",
        observation="""person_id,observation_concept_id,observation_date,observation_source_concept_id
            2,0,2020-01-10,22
            2,12,2020-01-10,0""",
    )
    assert staged.rows("SELECT head FROM diagnosed") == [("ICD10CM:I50.9",), ("ICD10CM:Z87.891",)]
    assert staged.rows("SELECT rxcui, atc, name FROM drugs") == [
        ("866514", "C07AB", "metoprolol 50 MG")
    ]
    assert staged.rows('SELECT tail, head, time, "values" FROM measured') == [
        ("1", "LOINC:2951-2", datetime(2020, 1, 11, 6), [140])
    ]
    names = dict(staged.rows("SELECT code, omop_name FROM codes"))
    assert (names["84114007"], names["2951-2"]) == (
        'Heart "failure',
        "NA",
    ) and "111111" not in names
    assert staged.rows("FROM code_parents") == [("SNOMEDCT:84114007", "SNOMEDCT:56265001")]
    assert staged.rows("FROM code_relations") == [
        ("ICD10CM:I50.9", "SNOMEDCT:84114007", "maps_to"),
        ("SNOMEDCT:56265001", "SNOMEDCT:80891009", "has_finding_site"),
        ("SNOMEDCT:84114007", "SNOMEDCT:80891009", "has_finding_site"),
    ]
    assert staged.dropped["concept_relationship"] == {
        "not from a code in use": 4, "repeats another row": 4, "links a concept to itself": 2,
        "concept not in the vocabulary": 2, "no longer valid": 1,
    }  # fmt: skip
    assert staged.dropped["observation"] == {"not an ICD code": 1}


def test_without_a_vocabulary_icd_codes_are_told_from_their_source_values(read):
    rows = [
        "2,1,2020-01-10,5,6,4280   ", "2,1,2020-01-10,5,6,E8790", "2,1,2020-01-10,5,6,V1582",
        "2,4,2020-04-01,5,6,I509", "2,4,2020-04-01,5,6,E8790",
        "2,777,2020-06-01,5,6,E785", "2,,2020-06-01,5,6,84114007", "2,,2020-06-01,0,0,Dizzy",
        "2,,2020-06-01,7,2000000001,123",
    ]  # fmt: skip
    staged = read(athena=False, CONDITION_OCCURRENCE="\n".join([CONDITIONS, *rows]))
    found = staged.rows("SELECT tail, list(head ORDER BY head) FROM diagnosed GROUP BY tail")
    assert dict(found) == {
        "1": ["ICD9CM:428.0", "ICD9CM:E879.0", "ICD9CM:V15.82"],
        "4": ["ICD10CM:E87.90", "ICD10CM:I50.9"],
        "2@2020-06-01": ["ICD10CM:E78.5", "OMOP:5", "OMOP:7", "OMOP_SOURCE:Dizzy"],
    }
    assert "--vocabulary" in staged.notices[0]


def test_notes_and_deaths_are_read(read):
    staged = read(
        note="note_id,person_id,note_date,note_title,note_text\n1,2,2020-01-10,Discharge summary,Hi",
        death="person_id,death_date\n2,2020-04-03\n2,2020-04-05\n3,2020-01-01",
    )
    assert staged.rows("SELECT time FROM notes") == [(datetime(2020, 1, 14, 23, 59, 59),)]
    assert staged.column("SELECT max(death)::DATE::TEXT FROM patients") == ["2020-04-03"]
    assert staged.dropped["death"] == {"unknown patient": 1, "repeats another row": 1}


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"PERSON": "person_id\n-9.007199254740993e+15"}, "rounded or formatted"),
        ({"PERSON": "person_id\n5"}, "No id in .*VISIT_OCCURRENCE.csv matches"),
        (
            {"CONDITION_OCCURRENCE": "person_id,condition_start_date"},
            "lacks the column condition_c",
        ),
    ],
)
def test_damaged_tables_are_refused(read, tables, message):
    with pytest.raises(KgtoolError, match=message):
        read(**tables)
