"""The datasets that kgtool reads, and what later stages have to know of each."""

from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class Dataset:
    """A kind of download.

    Attributes:
        name: That of the kind, and of a dataset that is loaded without ``--name``.
        command: The name after ``kgtool load``. Datasets that one reader tells apart share it.
        reader: The function that stages its files, as ``module:function``.
        files: What the path of a load has to be.
        where: Where to get those files.
        options: The further paths that its reader takes, each with its help.
        dated: It has every admission of a patient, with its times.
        real_dates: Its dates are not shifted for each patient, so they can be compared.
        hospital: Where its patients are from, if other public datasets are from there too.
        followed: It says what became of a patient after a discharge, and when.
        day_visits: What happens outside its visits makes a visit of that day.
        charted_codes: Its diagnoses and procedures are entered during a stay, not billed after it.
        first_day_orders: It has only the drug orders of a stay's first day.
        mapped_drugs: Its drugs get their classes from UMLS and drug maps, not from the source.
        reasons: Its treatments may name the diagnosis that they are for.
        repeats_visit_ids: Visits of different patients may have the same id.
    """

    name: str
    command: str
    reader: str
    files: str
    where: str
    options: dict[str, str] = field(default_factory=dict)
    dated: bool = True
    real_dates: bool = True
    hospital: str | None = None
    followed: bool = True
    day_visits: bool = False
    charted_codes: bool = False
    first_day_orders: bool = False
    mapped_drugs: bool = True
    reasons: bool = False
    repeats_visit_ids: bool = False

    @property
    def facts(self) -> dict[str, bool]:
        """Those that go into an export's manifest."""
        names = "dated", "followed", "charted_codes", "first_day_orders", "mapped_drugs"
        return {name: getattr(self, name) for name in names}


_MIMIC = "Beth Israel Deaconess Medical Center"

# Where datasets name a code differently, the first one's name is taken.
DATASETS = {
    dataset.name: dataset
    for dataset in [
        *(
            Dataset(
                name=name,
                command="mimic",
                reader="kgtool.loaders.mimic.reader:read_mimic",
                files="the folder or zip of MIMIC-III or IV, full or demo",
                where="MIMIC is at https://physionet.org. Its 100-patient demos need no login",
                options={
                    "notes": "MIMIC-IV's separate download of notes.",
                    "labs": "The folder of labevents if that lies elsewhere, or none.",
                },
                real_dates=False,
                hospital=_MIMIC,
            )
            for name in ("mimic4", "mimic3")
        ),
        Dataset(
            name="gbert",
            command="gbert",
            reader="kgtool.loaders.gbert.reader:read_gbert",
            files="the G-BERT benchmark from its repository or data folder",
            where="The benchmark is the data folder of https://github.com/jshang123/G-Bert",
            options={"admissions": "MIMIC-III's ADMISSIONS, to order visits by time."},
            dated=False,
            real_dates=False,
            hospital=_MIMIC,
            first_day_orders=True,
            mapped_drugs=False,
        ),
        Dataset(
            name="synthea",
            command="synthea",
            reader="kgtool.loaders.synthea.reader:read_synthea",
            files="the folder or zip of Synthea's CSV export",
            where="Synthea and its sample exports are at https://synthea.mitre.org",
            mapped_drugs=False,
            reasons=True,
            repeats_visit_ids=True,
        ),
        Dataset(
            name="tables",
            command="tables",
            reader="kgtool.loaders.tables.reader:read_tables",
            files="your own table of events, or a folder with events, visits, patients and notes",
            where="A table of events has the columns patient, time, system and code",
            day_visits=True,
            repeats_visit_ids=True,
        ),
        Dataset(
            name="omop",
            command="omop",
            reader="kgtool.loaders.omop.reader:read_omop",
            files="the folder or zip of an export in the OMOP CDM 5.3 or 5.4",
            where="Its vocabulary files are at https://athena.ohdsi.org",
            options={"vocabulary": "Athena's folder or zip, if it is not with the tables."},
            day_visits=True,
        ),
        Dataset(
            name="meds",
            command="meds",
            reader="kgtool.loaders.meds.reader:read_meds",
            files="the folder or zip of a MEDS dataset",
            where="It has the folders data and metadata",
            options={"patterns": "A table of pattern, kind and system, for codes of your own."},
            day_visits=True,
        ),
        Dataset(
            name="eicu",
            command="eicu",
            reader="kgtool.loaders.eicu.reader:read_eicu",
            files="the folder or zip of the eICU Collaborative Research Database, full or demo",
            where="eICU is at https://physionet.org. Its demo needs no login",
            real_dates=False,
            followed=False,
            charted_codes=True,
        ),
    ]
}


def by_command() -> dict[str, Dataset]:
    """One dataset for each name that ``kgtool load`` takes."""
    return {dataset.command: dataset for dataset in DATASETS.values()}
