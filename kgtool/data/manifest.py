"""What an export says about itself. It holds no patient's data."""

from typing import Any, NotRequired

from typing_extensions import TypedDict

FORMAT = 5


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


class RelationStatistics(TypedDict):
    """The typed ``edges`` by relation, and how many more were met and ``left_out``, by reason."""

    edges: dict[str, int]
    left_out: dict[str, int]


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


class CohortQuery(TypedDict):
    """The query that chose the patients. It has ``kept`` so many of the dataset's ``patients``."""

    name: str
    text: str
    patients: int
    kept: int


class SplitRule(TypedDict):
    """A split ``by`` site or time. The ``test`` split has these sites, or begins at this time."""

    by: str
    test: list[str]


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
    """``inputs`` has the share of visits with each input, and ``files`` each file's fingerprint.

    ``kind`` is the dataset's. It has ``dates_only`` if most of its admissions lack a clock. If
    its dates are real, ``ends`` has the end of its ``training`` records and of ``all``.
    """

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
    kind: NotRequired[str]
    dates_only: NotRequired[bool]
    ends: NotRequired[dict[str, int]]
    query: NotRequired[CohortQuery]
    split_rule: NotRequired[SplitRule]
    sources: NotRequired[list[str]]
    relations: NotRequired[RelationStatistics]
    encoder: NotRequired[str]
    encoder_revision: NotRequired[str | None]
    patients_left_out: NotRequired[int]
    lacking: NotRequired[dict[str, int]]
    lab_cuts: NotRequired[dict[str, list[float]]]
    cohort: NotRequired[dict[str, Any]]
    labels: NotRequired[dict[str, Any]]
