"""What an export says about itself. It holds no patient's data."""

from typing import Any, NotRequired

from typing_extensions import TypedDict

FORMAT = 3


class Orders(TypedDict):
    """The drug orders that are ``coded``, and those of them that are ``mapped`` to a class."""

    coded: int
    mapped: int
    dates_only: NotRequired[bool]


class Extraction(TypedDict):
    """How the notes were read. kgtool 0.1 recorded no hash of the ``method``."""

    method: str | None
    settings: dict[str, Any]


class GraphStatistics(TypedDict):
    nodes: int
    known_nodes: int
    edges: int
    mean_degree: float
    isolated_share: float
    codes: int
    codes_with_concept_share: float
    mentions: int


class SplitStatistics(TypedDict):
    patients: int
    visits: int
    coverage: float
    unseen: float


class DatasetFacts(TypedDict):
    """As in ``kgtool.datasets.Dataset``. ``reasons`` says whether the loaded data had any."""

    dated: bool
    followed: bool
    charted_codes: bool
    first_day_orders: bool
    mapped_drugs: bool
    reasons: bool


class ExportFacts(TypedDict):
    """Those that a run's own manifest repeats. ``split`` and ``loads`` hold fingerprints."""

    fingerprint: str
    dataset: str
    graph: str
    protocol: str
    order: str
    split: str
    loads: dict[str, str]


class ExportManifest(ExportFacts):
    """``inputs`` has the share of visits with each input, and ``files`` each file's fingerprint."""

    format: int
    created: str
    facts: DatasetFacts
    inputs: dict[str, float]
    orders: Orders
    extraction: Extraction | None
    statistics: GraphStatistics
    splits: dict[str, SplitStatistics]
    edge_types: list[list[str]]
    files: dict[str, str]
    sources: NotRequired[list[str]]
    encoder: NotRequired[str]
    encoder_revision: NotRequired[str | None]
    patients_left_out: NotRequired[int]
    lacking: NotRequired[dict[str, int]]
    lab_cuts: NotRequired[dict[str, list[float]]]
    cohort: NotRequired[dict[str, Any]]
    labels: NotRequired[dict[str, Any]]
