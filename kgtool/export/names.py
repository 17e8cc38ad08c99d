"""Concept names into vectors, with a cache per encoder."""

import logging
import uuid
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from safetensors import SafetensorError
from tqdm import tqdm

from kgtool.caller_state import preserved_state
from kgtool.errors import KgtoolError
from kgtool.ragged import Array, in_parts
from kgtool.stored import fingerprint, reading, replacing

MAX_TOKENS = 64
BATCH_SIZE = 128
logger = logging.getLogger(__name__)


class NameEncoder:
    """The last-layer CLS state of a transformer, for each name.

    Args:
        encoder: Its name on the hub, or its folder.
        cache: The folder for the vectors of all encoders.
        device: ``cpu``, ``cuda`` or ``cuda:N``. By default, a GPU if one can be used.
    """

    def __init__(self, encoder: str, cache: Path, device: str | None = None) -> None:
        self.encoder = encoder
        self._device = device
        files = sorted(Path(encoder).iterdir()) if Path(encoder).is_dir() else []
        stamps = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        self._cache = cache / fingerprint([encoder, stamps])
        self._cache.mkdir(exist_ok=True)
        self._loaded: tuple[Any, Any] | None = None

    @property
    def revision(self) -> str | None:
        """The hub's revision that filled the cache. It stays in use, so vectors never mix."""
        pinned = self._cache / "revision"
        return pinned.read_text() if pinned.exists() else None

    def embed(self, names: list[str]) -> Array:
        """``[names, width]``, computing only those that the cache lacks."""
        stored = [_read_shard(shard) for shard in sorted(self._cache.glob("*.parquet"))]
        have = {name for shard in stored for name in shard["name"].to_pylist()}
        if missing := sorted(set(names) - have):
            vectors = self._compute(missing)
            column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
            stored.append(pa.table({"name": missing, "vector": column}))
            with replacing(self._cache / f"{uuid.uuid4().hex}.parquet") as scratch:
                pq.write_table(stored[-1], scratch, use_dictionary=False, compression="none")
        table = pa.concat_tables(stored, promote_options="permissive")
        found = table["vector"].take(pc.index_in(pa.array(names, pa.string()), table["name"]))
        return np.asarray(pc.list_flatten(found)).reshape(len(names), found.type.list_size)

    @preserved_state()
    def _compute(self, names: list[str]) -> Array:
        import torch

        tokenizer, model = self._loaded = self._loaded or self._load()
        tokens = tokenizer(names, truncation=True, max_length=MAX_TOKENS)["input_ids"]
        lengths = np.array([len(name) for name in tokens])
        vectors = np.empty((len(names), model.config.hidden_size), np.float32)
        progress = tqdm(
            desc="Embedding", total=len(names), unit=" names", disable=None, leave=False
        )
        with progress, torch.inference_mode():
            for length in np.unique(lengths):  # names of one length need no padding
                alike = np.flatnonzero(lengths == length)
                for rows in in_parts(alike, BATCH_SIZE):
                    batch = torch.tensor([tokens[row] for row in rows], device=model.device)
                    vectors[rows] = model(batch).last_hidden_state[:, 0].cpu().numpy()
                    progress.update(len(rows))
        return vectors

    def _load(self) -> tuple[Any, Any]:
        import torch
        import transformers

        from kgtool.devices import choose_device

        device, description = choose_device(self._device)
        logger.info("Loading the name encoder %s on %s", self.encoder, description)
        shows_progress = transformers.logging.is_progress_bar_enabled()
        transformers.logging.disable_progress_bar()
        revision = self.revision or "main"
        try:
            tokenizer = transformers.AutoTokenizer.from_pretrained(self.encoder, revision=revision)
            model = transformers.AutoModel.from_pretrained(
                self.encoder, revision=revision, dtype=torch.float32
            )
        except (OSError, ValueError, SafetensorError) as error:
            raise KgtoolError(
                f"The name encoder {self.encoder} could not be loaded. Check the name and the "
                "network, or give --encoder another model or a downloaded folder. "
                "`--graph icd-atc-co` needs no encoder."
            ) from error
        finally:
            if shows_progress:
                transformers.logging.enable_progress_bar()
        if not (self.revision or Path(self.encoder).is_dir()):
            config = transformers.utils.hub.cached_file(
                self.encoder, "config.json", local_files_only=True
            )
            (self._cache / "revision").write_text(Path(str(config)).parent.name)
        return tokenizer, model.eval().to(device)


def _read_shard(path: Path) -> pa.Table:
    with reading(path, "Delete it, and run the command again"):
        return pq.read_table(path)
