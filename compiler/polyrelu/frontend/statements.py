"""Cuts text into formulas, each with the name that stands before it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from polyrelu_runtime.errors import InputError
from polyrelu_runtime.limits import MAX_OUTPUTS

from . import layout
from .document import Document, brief
from .functions import SPELLING
from .limits import MAX_TERMS
from .names import LETTER, WORD, checked, tidy
from .scanner import COMMENT, Lexeme, scan

_HEAD = re.compile(
    r"(?:^|(?<=;))(?:[\ $]|\\[\[(])*+"
    rf"(?P<name>(?:{WORD})(?:['′]+|/d{LETTER}+)?|\\(?:dot|hat)\{{\w+\}})"
    r"\ *+(?:(?:\\left)?[(\[](?P<arguments>[^=()\[\]\n]*(?:\[[0-9]+\][^=()\[\]\n]*)*?)(?:\\right)?[)\]])?"
    r"\ *+&?:?=(?!=)(?:[\ \t]*@\((?P<handle>[^()\n]*)\))?"
    r"|\#.*",  # a comment is matched too, so that a head inside it is passed over
    re.MULTILINE,
)
_DISPLAYED = re.compile(r"\ *\n\ *\n")  # MATLAB shows a column of formulas below one name and an empty line
_CELL = re.compile(r"\s*=(?!=)")  # a spreadsheet's formula
# Signs that a title may have: Lotka-Volterra, x-axis, in m/s, 2024-01-05, ITS-90, and a frame of dashes.
_HYPHENATED = re.compile(
    rf"(?<={LETTER}{{2}})[-/](?={LETTER})|(?:[(\[]|\bin\ ){LETTER}/{LETTER}|{LETTER}-(?=[a-z]{{4}})"
    r"|(?<=[0-9])[-/](?=[0-9])|(?<=[A-Z]{2})-(?=[0-9])|^[-/=]{2,}|\ [-=]{2,}+\ *$"
)
# An operator, a leading number that is neither a year nor an ordinal, or a leading call.
_ARITHMETIC = re.compile(
    r"[-+*/^=<>≤≥←→√²³]|^\W*(?![0-9]{4}|[0-9]+(?:st|nd|rd|th|D|[.)])\W)[0-9]"
    rf"|^\W*(?:\w+\.)?{SPELLING}(?:[(\[]|(?<=[a-z])\ \w\ *$)"
)


@dataclass(frozen=True)
class Expression:
    """One output's expression. `name` and `arguments` come from its left-hand side, if it has one."""

    document: Document
    lexemes: list[Lexeme]
    name: str | None = None
    arguments: tuple[str, ...] = ()


def formulas(document: Document) -> list[Expression]:
    """The document's outputs: one bare expression, or any number that each begin `name =`."""
    text = document.text
    if len(re.findall(r"(?<![eE^])[-+]", text)) > MAX_TERMS:
        raise InputError(f"{document.label or 'the text'} passes the limit of {MAX_TERMS:,} terms")
    heads = [head for head in _HEAD.finditer(text) if head["name"]]
    if len(heads) > MAX_OUTPUTS:
        raise InputError(f"{len(heads):,} outputs pass the limit of {MAX_OUTPUTS:,}")
    symbols = count(1)
    if not heads:
        return [_unnamed(document, symbols)]
    _check_title(document, heads[0].start())
    found = []
    for head, end in zip(heads, [*(head.start() for head in heads[1:]), len(text)], strict=True):
        name = tidy(re.sub(r"^\\(dot|hat)\{(\w+)\}", r"\2_\1", head["name"]))
        if not (lexemes := _lexemes(document, head.end(), end, symbols)):
            raise document.error(head.end(), f"the expression for {name} is empty")
        found.append(Expression(document, lexemes, name, _arguments(document, head)))
    return found


def _unnamed(document: Document, symbols: Iterator[int]) -> Expression:
    cell = _CELL.match(document.text)
    if not (lexemes := _lexemes(document, cell.end() if cell else 0, len(document.text), symbols)):
        raise InputError(f"{document.label or 'the input'} is empty; give a formula such as x^2 + 1")
    if cell:
        layout.check_cell(document, lexemes)
    return Expression(document, lexemes)


def _lexemes(document: Document, start: int, end: int, symbols: Iterator[int]) -> list[Lexeme]:
    layout.check_lines(document, start, end)
    lexemes = list(scan(document, start, end, symbols))
    layout.check_gaps(document, lexemes)
    layout.check_lists(document, lexemes)
    layout.check_logarithms(document, lexemes, is_cell=bool(_CELL.match(document.text)))
    if lexemes and (not start or _DISPLAYED.match(document.text, start)):
        layout.check_rows(document, lexemes)
    return lexemes


def _check_title(document: Document, end: int) -> None:
    """Above the first output, only what cannot be a formula or a statement is passed over."""
    for line in re.finditer(r"\S.*", document.text[:end]):
        if not _is_title(re.sub(COMMENT, "", line[0])):
            message = "this text belongs to no output, and may hold mathematics; put name = or # before it"
            raise document.error(line.start(), message)


def _is_title(line: str) -> bool:
    if not re.search(r"[^\W_]", line):
        return not re.search(r"[/(]\*|%\{", line)  # a rule or a fence, unless it opens a comment
    rest = _HYPHENATED.sub(" ", line) if re.search("[A-Z]| ", line.strip()) else line  # but not mass/volume
    return bool(re.search(rf"{LETTER}{{3}}", line)) and not _ARITHMETIC.search(rest)


def _arguments(document: Document, head: re.Match[str]) -> tuple[str, ...]:
    listed = head["handle"] or head["arguments"] or ""
    names = [name.strip().removesuffix("_") for name in re.split("[,;]", listed) if listed.strip()]
    for name in names:
        if not re.fullmatch(WORD, name):
            message = f"the left-hand side may list only variables, and {brief(name)} is not a name"
            raise document.error(head.start("name"), message)
    return checked(map(tidy, names))
