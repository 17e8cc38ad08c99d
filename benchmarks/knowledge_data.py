"""The datasets of the knowledge benchmark, loaded and exported."""

import zlib
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import kgtool
from kgtool.data.export import Export

FEW_PATIENTS = 200
ICD_10_VISITS = """
MATCH (visit:Visit {dataset: 'mimic4'})-[:DIAGNOSED]->(:Code {system: 'ICD10CM'})
RETURN DISTINCT visit.id AS visit"""


@dataclass(frozen=True)
class Case:
    """Models learn a ``task`` from an ``export``, and are scored by a ``metric``.

    That is on the export's own patients, or on another ``dataset``, or just on its ``visits``.
    """

    title: str
    export: Export
    task: str
    metric: str
    dataset: str | None = None
    visits: frozenset[str] | None = None
    baselines: tuple[str, ...] = ()


@dataclass(frozen=True)
class Sources:
    """The folder ``data`` of open datasets, the name ``encoder``, and the workspace ``home``."""

    data: Path
    encoder: str
    home: Path

    def load_knowledge(self) -> None:
        kgtool.load_umls(self.data / "open-rrf", home=self.home)
        kgtool.load_relations(sorted((self.data / "relations").glob("*.csv*")), home=self.home)

    def gbert(self, folder: Path, split: str) -> list[Case]:
        """The cases of the benchmark in ``folder``. Its patients of this ``split`` are recoded."""
        kgtool.load_gbert(folder, home=self.home)
        whole = self._export("gbert")
        patients = whole.visits.select(["patient", "split"]).to_pandas().drop_duplicates()
        training = patients[patients["split"] == "train"].sample(FEW_PATIENTS, random_state=0)
        recoded = f"gbert-icd10-{split}"
        with TemporaryDirectory(dir=self.home.parent) as scratch:
            file = Path(scratch, "split.csv")
            pd.concat([training, patients[patients["split"] != "train"]]).to_csv(file, index=False)
            few = self._export("gbert", file)
            file.unlink()
            self._recoded(whole, split).to_csv(Path(scratch, "events.csv"), index=False)
            kgtool.load_tables(scratch, name=recoded, home=self.home)
        cases = [
            Case("G-BERT medication", whole, "medication", "auprc"),
            Case(f"The same with {FEW_PATIENTS} training patients", few, "medication", "auprc"),
            Case("The same patients recoded to ICD-10", whole, "medication", "auprc", recoded),
        ]
        if split == "test":
            kgtool.load_mimic(self.data / "mimic4-demo", labs="none", home=self.home)
            visits = frozenset(row["visit"] for row in kgtool.query(ICD_10_VISITS, home=self.home))
            title = "The MIMIC-IV demo's ICD-10 visits"
            cases.append(Case(title, whole, "medication", "auprc", "mimic4", visits))
        return cases

    def surveys(self) -> list[Case]:
        meps, nhds = (self._survey(name) for name in ("meps-transfer", "nhds"))
        stay, death, few = (
            str(self.data / f"{name}.csv.gz")
            for name in ("meps-transfer/hospital-stay", "nhds/death", "nhds/death-2000")
        )
        baselines = ("boosted-trees", "logistic")
        return [
            Case("MEPS, from ICD-9 to ICD-10", meps, stay, "auroc"),
            Case("NHDS, death", nhds, death, "auprc", baselines=baselines),
            Case("The same with 2,000 labels", nhds, few, "auprc", baselines=baselines),
        ]

    def _survey(self, name: str) -> Export:
        kgtool.load_tables(self.data / name, name=name, home=self.home)
        return self._export(name, self.data / name / "split.csv.gz")

    def _export(self, dataset: str, split: Path | None = None) -> Export:
        return kgtool.export_graph(
            dataset=dataset, split=split, encoder=self.encoder, home=self.home
        )

    def _recoded(self, export: Export, split: str) -> pd.DataFrame:
        """Events in which each patient's ICD-9 code is one of the ICD-10 codes that map to it."""
        mappings = pd.read_csv(next((self.data / "relations").glob("icd10-icd9.csv*")))
        choices = mappings.groupby("target")["source"].agg(sorted).to_dict()
        rows = []
        for visit in export.visits.to_pylist():
            if visit["split"] == split:
                day = pd.Timestamp("2100-01-01") + pd.Timedelta(days=30 * visit["position"])
                for key in visit["diagnoses"] + visit["drugs"]:
                    own = choices.get(key, [key])
                    drawn = own[zlib.crc32(f"{visit['patient']}{key}".encode()) % len(own)]
                    rows.append((visit["patient"], visit["visit"], day, *drawn.split(":")))
        return pd.DataFrame(rows, columns=["patient", "visit", "time", "system", "code"])
