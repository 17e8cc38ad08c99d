"""Every query that kgtool sends, as commented files.

Values are parameters. What Cypher takes no parameter for, such as a label, is a ``<<slot>>``.
"""

import re
from functools import cache
from importlib.resources import files

_SLOT = re.compile(r"<<(\w+)>>")


def statement(name: str, /, **slots: str) -> str:
    """The text of a query.

    Args:
        name: Its path without the ending, such as ``export/visits``.
        slots: Cypher for each of its slots. It is not escaped, so it must never be a user's text.
    """
    text = _text(name)
    if (marked := set(_SLOT.findall(text))) != slots.keys():
        raise ValueError(f"{name} has the slots {sorted(marked)}, and was given {sorted(slots)}")
    return _SLOT.sub(lambda slot: slots[slot[1]], text)


@cache
def _text(name: str) -> str:
    return files(__name__).joinpath(f"{name}.cypher").read_text(encoding="utf-8")
