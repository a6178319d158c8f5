"""Names of variables and outputs: which spellings mean the same, and in what order they come."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from polyrelu_runtime.errors import InputError
from polyrelu_runtime.limits import MAX_VARIABLES

from .document import brief, plain
from .limits import MAX_NAME

_GREEK_NAMES = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi omicron pi rho sigma tau "
    "upsilon phi chi psi omega"
)
GREEK = dict(zip("αβγδεζηθικλμνξοπρστυφχψω", _GREEK_NAMES.split(), strict=True))
GREEK |= {letter.upper(): name.title() for letter, name in GREEK.items()}

LOWERED = "\u2080-\u2089\u2090-\u209c\u1d62-\u1d6a\u2c7c"
FRACTIONS = "¼-¾⅐-⅞"
_RAISED = "ª²³¹º\u02b0-\u02ff\u1d2c-\u1d61\u1d9b-\u1dbf\u2070-\u207f"
LETTER = rf"[^\W\d_π{LOWERED}{FRACTIONS}{_RAISED}]"
_INNER = rf"(?:{LETTER}|[0-9_])"
_UPRIGHT = r"\\(?:math(?:rm|it)|text)"
_STEM = (
    rf"(?:\\Delta\ ?(?={LETTER}))?{LETTER}(?:_*+(?:{LETTER}|[0-9]))*+"
    rf"|(?:\\(?:var)?(?:{'|'.join(GREEK.values())})(?![A-Za-z])|{_UPRIGHT}\{{{LETTER}{_INNER}*\}})"
    rf"(?:_(?:[0-9]+|{LETTER})|[0-9]+)?"
)
_INDEX = (
    rf"[{LOWERED}]+|_\{{(?:(?:{_INNER}|[,\ ])++|{_UPRIGHT}\{{{_INNER}+\}})\}}|_{_UPRIGHT}\{{{_INNER}+\}}"
    r"|\[\[[0-9]+\]\]|(?:\[[0-9]+(?:,\ ?[0-9]+)*\])+|\([0-9]+(?:,\ ?[0-9]+)*\)"
)
WORD = rf"Subscript\[{LETTER}+,\ ?[0-9]+\]|(?:{_STEM})(?:{_INDEX})?"


def tidy(word: str) -> str:
    """A name without its typesetting: x₁ is x1, x_{1} is x_1, and \\alpha is alpha."""
    if word.isascii() and word.isalnum():
        return word
    word = re.sub(r"^Subscript\[(\w+), ?(\d+)\]$", r"\1_\2", word)
    word = re.sub(rf"\\Delta ?(?={LETTER})", "Δ", word)
    word = re.sub(rf"(?<![{LOWERED}])(?![₀-₉])(?=[{LOWERED}])", "_", word)
    word = re.sub(rf"{_UPRIGHT}|[\\{{}} ]", "", word)
    return unicodedata.normalize("NFKC", word if word.endswith(("]", ")")) else word.replace(",", "_"))


@lru_cache(maxsize=1 << 14)
def key(name: str) -> str:
    """What all spellings of one name share. x1, x₁, x_1, x_{1}, x[1] and x(1) have the same key."""
    if name.isascii() and name.isalnum():
        return name
    name = plain(name).strip()
    if not re.fullmatch(WORD, name):
        return name
    name = re.sub(r"[][(),]+", "_", tidy(name)).rstrip("_")
    name = re.sub(r"(?<=\D)_(?=\d)", "", name)
    return re.sub(rf"^\w(?!{LETTER})", lambda first: GREEK.get(first[0], first[0]), name)


def natural(name: str) -> list[str | int]:
    """Sorts capitals first, and x2 before x10."""
    parts = re.split("([0-9]+)", re.sub(r"[][()]|(?<=\D)_(?=\d)", "", name))
    return [int(part) if k % 2 else part for k, part in enumerate(parts)]


class Names:
    """Distinct names in order, each of which can be found by any of its spellings."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = tuple(names)
        self._exact = {name: k for k, name in enumerate(self.names)}
        self._alike: dict[str, list[int]] = {}
        for k, name in enumerate(self.names):
            self._alike.setdefault(key(name), []).append(k)

    def find(self, name: str) -> int | None:
        if name in self._exact:
            return self._exact[name]
        alike = self._alike.get(key(name), [])
        if len(alike) > 1:  # declared apart, so only the spelling can tell
            spelled = [k for k in alike if tidy(self.names[k]) == tidy(name)]
            if len(spelled) != 1:
                choices = " or ".join(self.names[k] for k in alike)
                raise InputError(f"{name} may be {choices}; spell it as it was declared")
            alike = spelled
        return alike[0] if alike else None


def merged(*groups: Iterable[str]) -> list[str]:
    """The names of all groups in order, less those that an earlier group has in some spelling."""
    names: list[str] = []
    seen: set[str] = set()
    for group in groups:
        fresh = [name for name in dict.fromkeys(group) if key(name) not in seen]
        seen.update(map(key, fresh))
        names += fresh
    return names


def checked(names: Iterable[object], kind: str = "variable", limit: int = MAX_VARIABLES) -> tuple[str, ...]:
    """Names that a model can carry: printable, distinct and not too many."""
    clean = []
    for name in names:
        if not isinstance(name, str) or not name.strip() or not name.strip().isprintable():
            raise InputError(f"{brief(name)} cannot name a{'n' * (kind == 'output')} {kind}")
        if len(name) > MAX_NAME:
            raise InputError(f"the name {brief(name)} passes the limit of {MAX_NAME} characters")
        clean.append(str(name.strip()))
    if len(clean) > limit:
        raise InputError(f"{len(clean):,} {kind}s pass the limit of {limit:,}")
    for name, count in Counter(clean).items():
        if count > 1:
            raise InputError(f"the {kind} {name} is named twice")
    return tuple(clean)
