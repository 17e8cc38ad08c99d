"""From the name on an order to the name of its ingredient."""

import re
from collections.abc import Iterator

_SALT = re.compile(
    r"acetate|besylate|bisulfate|bitartrate|bromide|calcium|carbonate|chloride|citrate|decanoate"
    r"|dihydrochloride|dipropionate|disodium|fumarate|gluconate|hbr|hcl|hyclate|hydrobromide"
    r"|hydrochloride|lactate|magnesium|maleate|mesylate|monohydrate|na|oxalate|pamoate|phosphate"
    r"|polacrilex|potassium|propionate|proxetil|sod|sodium|succ|succinate|sulfate|tartrate"
    r"|tromethamine|valerate|xinafoate|acetonide"
)
_FORM = re.compile(
    r"caps?|capsules?|chewable|cream|drops?|elixir|enema|gel|inhalation|inhaler|injection|inj|jelly"
    r"|liquid|lotion|lozenge|mdi|diskus|nebs?|oint|ointment|patch|powder|rinse|soln|solution|spray"
    r"|sprinkles|suppository|susp|suspension|syrup|tabs?|tablets?|viscous|disintegrating|odt"
    r"|cr|dr|ec|er|ir|la|sr|xl|xr|(extended|delayed|immediate|sustained)(-release)?|release"
    r"|im|iv|sl|nasal|ophth?|ophthalmic|oral|otic|rectal|topical|vaginal|p\.?f"
    r"|flush|dwell|replacement|desensitization"
)
_STRENGTH = re.compile(r"[\d.,:]*(%|m?c?g|meq|ml|units?)?(/[\d.]*(ml|hr?|m?c?g)?)?|hr")
_JOINING = frozenset({"and", "with", "w", "w/", "&", "+", "/", "-"})
# Brackets hold a brand, a form or a protocol, unless they add an ingredient.
_ASIDE = re.compile(r"\((?!\s*(with|w/|and|\+))[^)]*\)|\*nf\*")
_SHORTEST = 4  # shorter names are abbreviations, with too many meanings


def name_key(name: str) -> str:
    """A ``name``'s key: ``Oxycodone-Acetaminophen`` has that of ``acetaminophen / oxycodone``."""
    return " ".join(sorted(set(re.findall(r"[^\W_]+", name.lower())) - _JOINING))


def name_keys(name: str) -> Iterator[str]:
    """The keys to try: the whole name, then without each trailing salt, form or strength in turn.

    Any other word ends the search, so a combination never passes for its first ingredient.
    """
    words = _ASIDE.sub(" ", name.lower()).split()
    names = [name, " ".join(words)]
    while len(words) > 1 and words[-2] not in _JOINING and _can_go(words.pop().rstrip(".")):
        if len(words) > 1 or not _SALT.fullmatch(words[0]):  # sodium citrate is not sodium
            names.append(" ".join(words))
    return (key for key in map(name_key, names) if len(key) >= _SHORTEST)


def _can_go(word: str) -> bool:
    return any(kind.fullmatch(word) for kind in (_SALT, _FORM, _STRENGTH))
