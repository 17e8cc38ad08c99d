"""Reading a pickled pandas table without running whatever else a pickle may name."""

import pickle
import warnings
from pathlib import Path
from typing import Any

import pandas as pd
from pandas.compat.pickle_compat import Unpickler  # type: ignore[import-not-found]

from kgtool.errors import KgtoolError

_ALLOWED = {
    "builtins": {"bytearray", "slice"},
    "__builtin__": {"bytearray", "slice"},
    "_codecs": {"encode"},
    "numpy": {"dtype", "ndarray"},
    "numpy.core.multiarray": {"_reconstruct", "scalar"},
    "numpy._core.multiarray": {"_reconstruct", "scalar"},
    "numpy.core.numeric": {"_frombuffer"},
    "numpy._core.numeric": {"_frombuffer"},
    "pandas": {"DataFrame", "Index", "RangeIndex", "StringDtype"},
    "pandas._libs.internals": {"_unpickle_block"},
    "pandas.arrays": {"ArrowStringArray"},
    "pandas.core.frame": {"DataFrame"},
    "pandas.core.indexes.base": {"Index", "_new_Index"},
    "pandas.core.indexes.numeric": {"Int64Index"},
    "pandas.core.indexes.range": {"RangeIndex"},
    "pandas.core.internals": {"BlockManager"},
    "pandas.core.internals.managers": {"BlockManager"},
    "pyarrow.lib": {"_restore_array", "py_buffer", "type_for_alias"},
}


class _TableUnpickler(Unpickler):  # type: ignore[misc]
    """pandas' own unpickler, which knows its old class names, held to the list above."""

    def find_class(self, module: str, name: str) -> Any:
        if name not in _ALLOWED.get(module, ()):
            raise pickle.UnpicklingError(f"it names {module}.{name}, which a table does not need")
        return super().find_class(module, name)


def read_frame(path: Path) -> pd.DataFrame:
    """The pandas table that is pickled at ``path``. Nothing else in a pickle is run."""
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            frame = _TableUnpickler(file).load()
        except Exception as error:  # damaged pickles fail in any way
            cause = str(error) if "it names" in str(error) else "it is cut off or damaged"
            raise KgtoolError(f"Cannot read {path}: {cause}. Download it again.") from None
    if not isinstance(frame, pd.DataFrame):
        raise KgtoolError(f"{path} does not hold a pandas table. Download it again.")
    return frame
