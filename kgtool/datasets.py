"""The datasets that kgtool reads, and what later stages have to know of each."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Dataset:
    """A kind of download.

    Attributes:
        name: The ``dataset`` of its nodes.
        command: The name after ``kgtool load``. Datasets that one reader tells apart share it.
        reader: The function that stages its files, as ``module:function``.
        files: What the path of a load has to be.
        where: Where to get those files.
        dated: It has every admission of a patient, with its times.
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
    dated: bool = True
    first_day_orders: bool = False
    mapped_drugs: bool = True
    reasons: bool = False
    repeats_visit_ids: bool = False

    @property
    def facts(self) -> dict[str, bool]:
        """Those that go into an export's manifest."""
        return {name: getattr(self, name) for name in ("dated", "first_day_orders", "mapped_drugs")}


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
            )
            for name in ("mimic4", "mimic3")
        ),
        Dataset(
            name="gbert",
            command="gbert",
            reader="kgtool.loaders.gbert.reader:read_gbert",
            files="the G-BERT benchmark from its repository or data folder",
            where="The benchmark is the data folder of https://github.com/jshang123/G-Bert",
            dated=False,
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
    ]
}


def by_command() -> dict[str, Dataset]:
    """One dataset for each name that ``kgtool load`` takes."""
    return {dataset.command: dataset for dataset in DATASETS.values()}
