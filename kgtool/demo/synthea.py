"""A generated Synthea export, in which only the pairing of diagnosis and drug carries risk.

Some visits hold two conditions and two drugs, of which either treats either. A patient at risk has
them the other way round. Nothing else in the observation window depends on the risk, so the flat
sets of codes say nothing about the outcome. The codes are real, and the risk is made up.
"""

import csv
import random
import uuid
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import datetime, timedelta
from pathlib import Path

Term = tuple[str, str]  # code, description
Visit = dict[Term, list[Term]]  # each condition's drugs

_AT_RISK = 0.16
_ONSET = {True: 0.88, False: 0.01}  # with the share above, 15% in all
# Days from the first visit, with a margin for any way of counting 18 and 30 months.
_WINDOW = range(1, 535)
_FOLLOW_UP = range(555, 895)

_HEART_FAILURE = ("88805009", "Chronic congestive heart failure")
_FUROSEMIDE = ("313988", "Furosemide 40 MG Oral Tablet")
_PAIRED = [
    {
        ("59621000", "Essential hypertension"): ("308136", "Amlodipine 2.5 MG Oral Tablet"),
        ("414545008", "Ischemic heart disease"): ("866412", "Metoprolol 100 MG Oral Tablet"),
    },
    {
        ("239873007", "Osteoarthritis of knee"): ("849574", "Naproxen sodium 220 MG Oral Tablet"),
        ("278860009", "Chronic low back pain"): ("313782", "Acetaminophen 325 MG Oral Tablet"),
    },
    {
        ("75498004", "Acute bacterial sinusitis"): ("308192", "Amoxicillin 500 MG Oral Tablet"),
        ("65363002", "Otitis media"): ("309097", "Cefuroxime 250 MG Oral Tablet"),
    },
]
_TREATED: Visit = {
    ("271737000", "Anemia"): [
        ("310325", "Ferrous sulfate 325 MG Oral Tablet"),
        ("2001499", "Vitamin B12 5 MG/ML Injectable Solution"),
    ],
    ("44054006", "Type 2 diabetes mellitus"): [
        ("860975", "Metformin 500 MG Extended Release Oral Tablet"),
        ("106892", "Insulin isophane and regular insulin Injectable Suspension"),
    ],
    ("55822004", "Hyperlipidemia"): [("314231", "Simvastatin 10 MG Oral Tablet")],
    ("83664006", "Hypothyroidism"): [("966222", "Levothyroxine 0.075 MG Oral Tablet")],
    ("64859006", "Osteoporosis"): [("904419", "Alendronic acid 10 MG Oral Tablet")],
    ("90560007", "Gout"): [("197319", "Allopurinol 100 MG Oral Tablet")],
}
_UNTREATED = [
    ("444814009", "Viral sinusitis"),
    ("195662009", "Acute viral pharyngitis"),
    ("162864005", "Obesity"),
    ("714628002", "Prediabetes"),
]
_PROCEDURES = {
    "64859006": ("312681000", "Bone density scan"),
    "195662009": ("117015009", "Throat culture"),
}
_TREATMENT = "START STOP PATIENT ENCOUNTER CODE DESCRIPTION REASONCODE REASONDESCRIPTION"
_HEADERS = {
    "patients": "Id BIRTHDATE DEATHDATE GENDER",
    "encounters": "Id START STOP PATIENT ENCOUNTERCLASS",
    "conditions": "START STOP PATIENT ENCOUNTER CODE DESCRIPTION",
    "medications": _TREATMENT,
    "procedures": _TREATMENT,
}


def write_synthea(folder: Path, *, patients: int, seed: int = 0) -> Path:
    """Write so many ``patients`` for MiME's heart-failure experiment, and return the path to load.

    A patient has 2 to 40 visits within 18 months of the first, and 1 to 3 in the 12 months after
    those. About 15% get a first heart failure in one of the latter.

    The files go under ``folder``, and the same ``seed`` gives the same ones.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as opened:
        tables = {}
        for name, header in _HEADERS.items():
            file = (folder / f"{name}.csv").open("w", encoding="utf-8", newline="")
            tables[name] = csv.writer(opened.enter_context(file), lineterminator="\n")
            tables[name].writerow(header.split())
        for number in range(patients):
            for name, row in _patient_rows(random.Random(f"{seed} {number}")):
                tables[name].writerow(row)
    return folder


def _course(rng: random.Random) -> dict[int, Visit]:
    """A patient's visits by day. At least one in the window shows the pairing."""
    at_risk = rng.random() < _AT_RISK
    complexity = rng.betavariate(0.8, 2.2)
    days = [0, *rng.sample(_WINDOW, 1 + int(rng.expovariate(1 / 10)) % 39)]
    telling = rng.choice(days)
    visits = {}
    for day in days:
        is_complex = rng.random() < complexity
        if day == telling or (is_complex and rng.random() < 0.7):
            pair = rng.choice(_PAIRED)
            drugs = list(pair.values())[:: -1 if at_risk else 1]
            paired = {condition: [drug] for condition, drug in zip(pair, drugs, strict=True)}
            visits[day] = paired | _routine(rng, rng.randrange(2))
        else:
            visits[day] = _routine(rng, 2 if is_complex else 1)
    later = rng.sample(_FOLLOW_UP, rng.randint(1, 3))
    visits |= {day: _routine(rng, 1) for day in later}
    if rng.random() < _ONSET[at_risk]:
        visits[later[0]][_HEART_FAILURE] = [_FUROSEMIDE]
    return dict(sorted(visits.items()))


def _routine(rng: random.Random, conditions: int) -> Visit:
    """Conditions that have no bearing on the outcome, each with drugs of its own or with none."""
    if conditions == 1 and rng.random() < 0.3:
        return {rng.choice(_UNTREATED): []}
    return {
        condition: rng.sample(drugs, rng.randint(1, len(drugs)))
        for condition, drugs in rng.sample(list(_TREATED.items()), conditions)
    }


def _patient_rows(rng: random.Random) -> Iterator[tuple[str, list[str]]]:
    """As in Synthea, a lasting condition has one row, and is then only the reason for drugs."""
    patient = _id(rng)
    seen = set[Term]()
    first = datetime(2015, 1, 1, 9) + timedelta(days=rng.randrange(1500))
    born = first - timedelta(days=rng.randrange(40 * 366, 85 * 365))
    yield "patients", [patient, born.date().isoformat(), "", rng.choice("FM")]
    for day, visit in _course(rng).items():
        start = first + timedelta(days=day)
        encounter = _id(rng)
        times = [f"{time.isoformat()}Z" for time in (start, start + timedelta(minutes=30))]
        yield "encounters", [encounter, *times, patient, "ambulatory"]
        for condition, drugs in visit.items():
            if condition not in seen or not drugs:
                seen.add(condition)
                yield "conditions", [times[0][:10], "", patient, encounter, *condition]
            for drug in drugs:
                yield "medications", [times[0], "", patient, encounter, *drug, *condition]
            if procedure := _PROCEDURES.get(condition[0]):
                yield "procedures", [*times, patient, encounter, *procedure, *condition]


def _id(rng: random.Random) -> str:
    return str(uuid.UUID(int=rng.getrandbits(128)))
