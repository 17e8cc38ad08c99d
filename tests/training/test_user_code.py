import subprocess
import sys

import pytest

from kgtool.training.user_code import hash_user_code

IMPORTS = """
import argparse, dataclasses, enum, functools, logging, re, threading
import numpy as np, pandas as pd, scipy.sparse, torch

@dataclasses.dataclass(slots=True)
class Options:
    width: int

class Kind(enum.Enum):
    A1 = 1
    A2 = 2
"""
VALUES = [
    "argparse.Namespace(width=N)",
    "Options(N)",
    "Kind.AN",
    "range(N)",
    "re.compile('N')",
    "{'a', 'b', 'N'}",
    "functools.partial(max, N)",
    "functools.cache(lambda: N)",
    "functools.cached_property(lambda self: N)",
    "[logging.getLogger('mine'), threading.Lock(), N]",
    "np.full(5000, N)",
    "pd.DataFrame({'code': ['a', 'N']})",
    "scipy.sparse.eye_array(N)",
    "torch.nn.Dropout(0.N)",
    "torch.eye(3).mul(N).to_sparse()",
    "[torch.float16, torch.float32][N - 1]",
]


def builder(value, number, more=""):
    names = {"__name__": "__main__"}
    text = value.replace("Namespace", "@").replace("N", str(number)).replace("@", "Namespace")
    exec(f"{IMPORTS}{more}\nVALUE = {text}\ndef build(batch): return VALUE, batch.visits", names)
    return names["build"]


@pytest.mark.parametrize("value", VALUES)
def test_the_hash_follows_the_values_that_are_used_and_no_others(value):
    first, again = builder(value, 1), builder(value, 1, more="visits = [1]")
    assert hash_user_code(first) == hash_user_code(again) != hash_user_code(builder(value, 2))


def test_a_helper_module_counts_by_what_is_used_of_it_in_any_process(tmp_path):
    (tmp_path / "main.py").write_text(
        "import above\n"
        "from kgtool.training.user_code import hash_user_code\n"
        "def build():\n"
        "    from within import act\n"
        "    return above.act(), act(), 'a' in {'a', 'b', 'c'}\n"
        "print(hash_user_code(build))\n"
    )

    def hashed(**results):
        for name, result in results.items():
            text = f"import time\nSTART = time.time()\ndef act(): return {result}\n"
            (tmp_path / f"{name}.py").write_text(text)
        return subprocess.check_output([sys.executable, "-B", "main.py"], cwd=tmp_path)

    first = hashed(above=1, within=1)
    assert hashed() == first and len({first, hashed(above=2), hashed(within=2)}) == 3
