"""In each text, a span in <angle brackets> is negated and one in {braces} is affirmed."""

import re

import pytest
from sklearn.metrics import f1_score

from benchmarks.notes_negation import by_kgtool, predict, read_kit
from kgtool.notes import negation_cues

WRAPPED = "The chest film that was taken this morning shows no focal"
CASES = {
    "scope": [
        "{asthma} with no <rash> or <cough>",
        "No <fever> on arrival. {Fever} on day 3.",
        "Scan is negative for <stroke>",
        "Denies <fever>, <chills>, <nausea>, and <vomiting>.",
        "No <fever> but {cough}",
        "No <fever>; {cough} for a week",
        "She has no <fever> and she has a {cough}",
        "Denies <fever>, reports {cough}",
        "No <effusion>, mild {edema}",
        "He was tired and was not <febrile>",
        "He does not have <diabetes> and has {asthma}",
        "CT did not show <pneumonia>",
        "CT without contrast showed {pneumonia}",
        "The {rash} (no <itching>) and {fever} began today",
        "She doesn’t have <fever>",
        "NO EVIDENCE OF <PNEUMONIA>",
        "No growth of E. coli or <candida>. {Fever} persists",
        "No fever over 38.5 or <chills>",
        "No further <bleeding>",
        "Speech is fluent and without <dysarthria>",
        "She takes no medication for {asthma}",
        "The {pneumonia} was not treated",
        "non-<smoker> with {asthma}",
    ],
    "cue after": [
        "<Pneumonia> was ruled out",
        "<Pneumonia> is not seen",
        "He has {asthma}, <pneumonia> is unlikely",
        "<Fever>, <chills> and <nausea> have resolved",
        "A man with {asthma}, now <pain> free",
        "{Asthma}, <pain>-free today",
        "<HIV> negative, {hepatitis} positive",
        "{Renal function} declined",
        "ruled out for <infarction>",
    ],
    "pseudo": [
        "Cannot rule out {stroke}",
        "{Stroke} cannot be ruled out",
        "{Stroke} was not excluded",
        "{Stroke} has not been ruled out",
        "{Stroke} can not be completely excluded",
        "Admitted to rule out {stroke}",
        "{gastritis} versus {ulcer}",
        "No change in the {effusion}",
        "No <change in vision>",
        "No significant interval change in {edema}",
        "Risks include but are not limited to {bleeding}",
        "Drainage of clear {fluid}",
        "{Stroke} must be ruled out",
        "Gram negative {sepsis}",
        "Not only {fever} but also {cough}",
        "{Pain} has not resolved",
        "Return if the {fever} has not gone or {pain} is absent",
        "{Perforation} with free air",
        "{Migraine} with or without {aura}",
    ],
    "lines": [
        "no evidence of\n<pneumonia>",
        "no evidence of\r\n<Pneumonia>",
        "There was no\n<pneumonia>",
        "Denies <fever>,\n<chills> or\n<cough>",
        "Denies <fever>\nor <cough>",
        "Denies <fever>, chest\npain or <cough>.",
        "Denies:\n- <fever>\nHas a {cough}",
        WRAPPED + "\n<consolidation>",
        WRAPPED + " <opacity>\n{Cardiomegaly}",
        "No <fever>\n{cough}\n{rash}",
        "No <fever>\n{Cough}\n{Rash}",
        "- no <fever>\n- {cough}",
        "1. No <fever>\n2. {Cough}",
        "1) no <fever>  2) {cough}",
        "No <fever>\n\n{cough}",
        "{Asthma}\n<Pneumonia> ruled out",
        "Denies:\n- <fever>\n- <cough>\n\n{Rash} on arm",
        "Negative for:\n1. <Fever>\n2. <Cough>\nPlan: treat {asthma}",
        "Denies the following: <fever>; <chills>. Has {cough}",
        "Denies:\n<fever>\nReports:\n{cough}",
        "Denies: <fever>, <chills>\n{Asthma} since childhood",
    ],
    "forms": [
        "<Fever>: no\n{Cough}: yes",
        "<fever>: no\n{cough}: yes",
        "<Fever>: no, {cough}: yes",
        "<Fever>: No {Chest pain}: Yes",
        "{Fever}: yes <Cough>: no",
        "{Fever}: yes  <Chest pain>: denies",
        "<Fever>? No. {Cough}? Yes.",
        "<Fever> - negative",
        "<Edema>: absent",
        "<Complications>: None\n{hemorrhoids}",
        "<Fever>:\nNo\n{Cough}:\nYes",
        "{Chest pain}: no <radiation>",
        "Heart: no <murmur> Abdomen: {tenderness}",
        "(-) <fever> (+) {cough}",
        "<fever> (-), {cough} (+)",
        "[ ] <fever> [x] {cough}",
    ],
    "redaction": [
        "No <fever> since [**2101-3-4**]. {Cough}",
        "Denies to [**Last Name (STitle) 1.: but**] any <fever>",
        "No call from Dr. ___ or <fever>",
        "[**Known lastname No**] has {fever}",
    ],
}


@pytest.mark.parametrize("marked", [case for cases in CASES.values() for case in cases])
def test_polarity(marked):
    marks = list(re.finditer(r"<.*?>|\{.*?\}", marked))
    spans = [(mark.start() - 2 * i, mark.end() - 2 * i - 2) for i, mark in enumerate(marks)]
    cues = negation_cues(re.sub("[<>{}]", "", marked), spans)
    assert [bool(cue) for cue in cues] == [mark[0][0] == "<" for mark in marks]


def test_the_cue_is_given_as_written():
    assert negation_cues("No evidence\nof pneumonia", [(15, 24)]) == ["No evidence of"]


def test_the_negex_kit(shared_data):
    kit = read_kit(shared_data / "text/negex-sentences.tsv")
    assert f1_score(kit["negated"], predict(kit, by_kgtool)) >= 0.97
