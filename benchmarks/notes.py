"""kgtool's matcher against QuickUMLS: the same text and dictionary, one core each.

Both engines are timed on their first reading of the text, after one unrelated sentence. kgtool's
time includes negation, and QuickUMLS's does not. The last line is JSON.
"""

import argparse
import json
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import parquet
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from benchmarks.notes_dictionary import read_dictionary, write_padded
from kgtool.demo.generate import write_mimic, write_umls
from kgtool.errors import KgtoolError
from kgtool.notes.matcher import Matcher
from kgtool.notes.mentions import Found
from kgtool.notes.peer import Peer, require_peer
from kgtool.notes.settings import Matching

WARM_UP = "No fever or chest pain today."


def read_texts(path: Path) -> list[str]:
    """The column of a CSV file that holds the most text."""
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    return list(table[max(table, key=lambda column: table[column].str.len().sum())])


def agreement(ours: list[Found], theirs: list[list[list[dict[str, Any]]]]) -> dict[str, Any]:
    """F1 over span and CUI. Any CUI that QuickUMLS ranks first, or level with it, agrees."""
    shared = 0
    for found, mentions in zip(ours, theirs, strict=True):
        best = {(m["start"], m["end"], m["cui"]) for tied in mentions for m in tied}
        shared += len(best.intersection(zip(found.starts, found.ends, found.cuis, strict=True)))
    counts = sum(len(found.starts) for found in ours), sum(map(len, theirs))
    return {
        "agreement": round(2 * shared / max(sum(counts), 1), 4),
        "mentions_kgtool": counts[0],
        "mentions_quickumls": counts[1],
    }


def timed(name: str, engine: Callable[[str], Any], texts: list[str]) -> tuple[list[Any], float]:
    """An engine's results and its CPU seconds, which other programs disturb less than the clock."""
    engine(WARM_UP)
    with threadpool_limits(1):
        start = time.process_time()
        results = [engine(text) for text in tqdm(texts, name, disable=None)]
        return results, time.process_time() - start


def build_index(folder: Path, settings: Matching) -> dict[str, float]:
    """Build kgtool's index from ``dictionary.parquet``. Run it in a fresh process."""
    start = time.perf_counter()
    Matcher.install(folder, parquet.read_table(folder / "dictionary.parquet"), settings)
    unit = 1 if sys.platform == "darwin" else 1024
    return {
        "index_seconds": round(time.perf_counter() - start, 1),
        "index_peak_gb": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9, 2),
    }


def run(options: argparse.Namespace, scratch: Path) -> dict[str, Any]:
    require_peer()
    settings = Matching(threshold=options.threshold)
    # The builder starts while this process is small: a child's peak memory counts its parent's.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as builder:
        builder.submit(int).result()
        release = options.rrf or write_umls(scratch / "umls", concepts=20_000)
        if options.terms:
            release = write_padded(release, options.terms, scratch / "padded")
        dictionary = read_dictionary(release)
        dictionary.to_parquet(scratch / "dictionary.parquet")
        built = builder.submit(build_index, scratch, settings).result()
    text = options.text or (
        write_mimic(scratch / "mimic", patients=40, concepts=20_000, more_notes=3)
        / "NOTEEVENTS.csv.gz"
    )
    texts = read_texts(text)[: options.notes]
    start = time.perf_counter()
    Peer.install(scratch, pa.table(dictionary.assign(bonus=dictionary["ispref"])), settings)
    built["index_seconds_quickumls"] = round(time.perf_counter() - start, 1)
    peer = Peer(scratch, settings)
    theirs, slow = timed("QuickUMLS", lambda text: peer.match(text)[1], texts)
    ours, fast = timed("kgtool", Matcher(scratch, settings), texts)
    return {
        "speedup": round(slow / fast, 1),
        **agreement(ours, theirs),
        "seconds_kgtool": round(fast, 3),
        "seconds_quickumls": round(slow, 1),
        "characters": sum(map(len, texts)),
        "terms": len(dictionary),
        **built,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--text", type=Path, help="a CSV file of notes (default: generated)")
    parser.add_argument("--rrf", type=Path, help="a folder of RRF files (default: generated)")
    parser.add_argument("--terms", type=int, help="pad the dictionary to this many terms")
    parser.add_argument("--notes", type=int, help="read only the first so many notes")
    parser.add_argument("--threshold", type=float, default=Matching.threshold)
    options = parser.parse_args()
    try:
        with tempfile.TemporaryDirectory() as scratch:
            print(json.dumps(run(options, Path(scratch))))
    except KgtoolError as error:
        sys.exit(f"{error} (`make bench-env` adds the peers.)")


if __name__ == "__main__":
    main()
