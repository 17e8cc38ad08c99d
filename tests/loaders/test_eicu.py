from kgtool.loaders.eicu.reader import read_eicu
from tests.files import write_files

TABLES = {
    "patient": """uniquepid,patienthealthsystemstayid,patientunitstayid,hospitalid,age,gender,hospitaladmitoffset,unitdischargeoffset,hospitaldischargestatus
        p,10,2,73,> 89,Female,-10,100,Expired
        p,10,1,73,> 89,Female,-500,100,Expired
        p,9,3,74,,Female,-20,100,""",
    "diagnosis": """patientunitstayid,diagnosisoffset,diagnosisstring,icd9code
        2,30,a|b,"401.9, I10, 401.9"
        2,20,a|b,"E980.2, E87.1, V08"
        2,40,a|no code,
        3,5,a|tube,31.1
        4,5,a|b,401.9""",
    "medication": """patientunitstayid,drugorderoffset,drugstartoffset,drugordercancelled,drugname,drughiclseqno,routeadmin
        2,5,-9,No,5 ML VIAL : DILTIAZEM HCL 25 MG/5ML IV SOLN,182,IV Push
        2,5,9,No,Dextrose 5% and NaCl 0.45%,,
        2,5,9,No,,182,Oral
        2,5,9,Yes,Senna,7,
        2,5,9,No,,,""",
    "lab-subset": """patientunitstayid,labresultoffset,labresultrevisedoffset,labname,labresult
        2,-30,15,BUN,31""",
}


def test_each_hospital_stay_is_an_episode_in_the_order_of_its_offsets(stage, tmp_path):
    staged = stage(read_eicu, write_files(tmp_path, **TABLES))
    assert staged.rows("SELECT position, id, site, age, died, flags FROM visits") == [
        (0, "2", "73", 90, True, []),
        (1, "1", "73", 90, True, []),
        (2, "3", "74", None, False, ["new-episode", "no-outcome"]),
    ]
    assert staged.rows("FROM next_visit") == [("2", "1")]


def test_events_are_known_from_their_offsets(stage, tmp_path):
    staged = stage(read_eicu, write_files(tmp_path, **TABLES))

    def offsets(table, time="time"):
        minutes = f"date_diff('minute', admitted, {time})"
        return dict(staged.rows(f"SELECT head, {minutes} FROM {table} JOIN visits ON id = tail"))

    assert offsets("diagnosed") == {
        "ICD9CM:401.9": 30, "ICD10CM:I10": 30, "ICD9CM:E980.2": 20, "ICD10CM:E87.1": 20,
        "ICD9CM:V08": 20, "EICU_DIAGNOSIS:a|no code": 40,
    }  # fmt: skip
    assert offsets("underwent") == {"ICD9PROC:31.1": 5}
    assert offsets("measured") == {"EICU_LAB:BUN": 15}
    assert offsets("prescribed", "start") == {
        "|IV|DILTIAZEM HCL|HICL:182": 5, "||DEXTROSE 5% AND NACL": 9, "|PO||HICL:182": 9,
    }  # fmt: skip
    assert staged.dropped["diagnosis"] == {"unknown visit": 1}
    assert staged.dropped["medication"] == {"cancelled": 1, "no drug": 1}
