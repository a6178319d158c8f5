"""Cuts text into named formulas, and each formula into lexemes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

from polyrelu_runtime.errors import InputError
from polyrelu_runtime.limits import MAX_OUTPUTS

from .document import Document, brief
from .limits import MAX_NAME, MAX_NESTING, MAX_SYMBOLS, MAX_TERMS
from .names import FRACTIONS, LETTER, WORD, checked, tidy
from .numerals import NUMERAL

_MODULE = r"(?:(?:np|numpy|math|sp|sympy)\.)?"
_BLANK = (
    r"[\s$]+|\#.*|\\[,;:!\ \n\[\]()]|\\\\|&(?=\s*[-+])"
    r"|\\(?:q?quad|left|right|[bB]igg?[lr]?|displaystyle)(?![A-Za-z])"
    r"|\.\.\.(?=\ *\n\s*+[^-+])|(?<![-+]\ )(?<![-+])\.\.\.(?=\ *\n)"  # MATLAB's, but not 1 + ... + x^9
)
_LEXEMES = {
    "POWER": r"\.?\^|\*\*",
    "TIMES": r"\.?\*|\\(?:cdot|times|ast)(?![A-Za-z])",
    "DIVIDE": r"\.?/|\\div(?![A-Za-z])",
    "SIGN": r"[-+]",
    "NUMBER": NUMERAL,
    "OPEN": r"[(\[{]|\\\{",
    "CLOSE": r"[)\]}]|\\\}",
    "SQRT": rf"√|\\sqrt(?![A-Za-z]|\s*\[)|{_MODULE}[sS]qrt(?!{LETTER}|\w)",
    "PI": r"π(?![_₀-₉])|\\pi(?![A-Za-z_])|(?:np|numpy|math|sp|sympy)\.pi\b",
    "WORD": WORD,
    "RAISED": r"[⁺⁻]?[⁰¹²³⁴-⁹]+",
    "RATIO": rf"[{FRACTIONS}]|\\[dt]?frac\ ?[0-9]{{2}}",
    "FRAC": r"\\[dt]?frac(?![A-Za-z])",
    "END": rf"[;,.]?(?:{_BLANK})*+\Z",
    "STRAY": r"\\[A-Za-z]+|\.\.\.|.",
}
_SCAN = re.compile(
    rf"(?:{_BLANK})*+(?:{'|'.join(f'(?P<{kind}>{pattern})' for kind, pattern in _LEXEMES.items())})"
)
_PAIRS = {"(": ")", "[": "]", "{": "}", r"\{": r"\}"}
_STRAYS = {
    "=": "an equation is not a polynomial; only a name may stand before =, at the start of a line",
    ",": "a comma cannot stand here: functions are not read, and each output needs its own name =",
    ";": "a semicolon cannot stand here; start each output with name =",
    "...": "write out the terms that the dots stand for",
    ".": "a dot cannot stand here: write * for a product, and no function but sqrt",
    "…": "write out the terms that the dots stand for",
    r"\sqrt": "only square roots are read",
}
_HEAD = re.compile(
    r"(?:^|(?<=;))(?:[\ $]|\\[\[(])*+"
    rf"(?P<name>(?:{WORD})(?:['′]+|/d{LETTER}+)?|\\(?:dot|hat)\{{\w+\}})"
    r"\ *+(?:(?:\\left)?[(\[](?P<arguments>[^=()\[\]\n]*(?:\[[0-9]+\][^=()\[\]\n]*)*?)(?:\\right)?[)\]])?"
    r"\ *+&?:?=(?!=)(?:\ *@\((?P<handle>[^()\n]*)\))?"
    r"|\#.*",  # a comment is matched too, so that a head inside it is passed over
    re.MULTILINE,
)


class Lexeme(NamedTuple):
    kind: str
    text: str
    at: int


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
    ends = [head.start() for head in heads] + [len(text)]
    symbols = count(1)
    bare = [] if heads and _is_title(text[: ends[0]]) else list(_scan(document, 0, ends[0], symbols))
    if not heads:
        if not bare:
            raise InputError(f"{document.label or 'the input'} is empty; give a polynomial such as x^2 + 1")
        return [Expression(document, bare)]
    if bare:
        raise document.error(bare[0].at, "this text belongs to no output; put name = or # before it")
    found = []
    for head, end in zip(heads, ends[1:], strict=True):
        name = tidy(re.sub(r"^\\(dot|hat)\{(\w+)\}", r"\2_\1", head["name"]))
        if not (lexemes := list(_scan(document, head.end(), end, symbols))):
            raise document.error(head.end(), f"the expression for {name} is empty")
        found.append(Expression(document, lexemes, name, _arguments(document, head)))
    return found


def _is_title(text: str) -> bool:
    """Whether text above the first output has words in it, and no arithmetic."""
    return bool(re.search(rf"{LETTER}{{3}}", text)) and not re.search(r"[+*^=²³]|\s-\s", text)


def _arguments(document: Document, head: re.Match[str]) -> tuple[str, ...]:
    listed = head["handle"] or head["arguments"] or ""
    names = [name.strip().removesuffix("_") for name in re.split("[,;]", listed) if listed.strip()]
    for name in names:
        if not re.fullmatch(WORD, name):
            message = f"the left-hand side may list only variables, and {brief(name)} is not a name"
            raise document.error(head.start("name"), message)
    return checked(map(tidy, names))


def _scan(document: Document, start: int, end: int, symbols: Iterator[int]) -> Iterator[Lexeme]:
    """The lexemes between two positions, with their brackets matched."""
    unclosed: list[Lexeme] = []
    for match in _SCAN.finditer(document.text, start, end):
        kind = str(match.lastgroup)
        _, text, at = lexeme = Lexeme(kind, match[kind], match.start(kind))
        if next(symbols) > MAX_SYMBOLS:
            raise document.error(at, f"the text passes the limit of {MAX_SYMBOLS:,} symbols")
        if kind == "OPEN":
            unclosed.append(lexeme)
            if len(unclosed) > MAX_NESTING:
                raise document.error(at, f"brackets nest past the limit of {MAX_NESTING:,}")
        elif kind == "CLOSE":
            if not unclosed:
                raise document.error(at, f"this {text} closes nothing")
            if _PAIRS[opening := unclosed.pop().text] != text:
                raise document.error(at, f"this {text} does not match the {opening} before it")
        elif kind == "WORD" and len(text) > MAX_NAME:
            raise document.error(at, f"a name passes the limit of {MAX_NAME} characters")
        elif kind == "STRAY":
            shown = text[:40] if text.isprintable() else ascii(text)
            raise document.error(at, _STRAYS.get(text, f"{shown} is not part of a polynomial"))
        elif kind == "END":
            break
        yield lexeme
    if unclosed:
        _, text, at = unclosed[-1]
        raise document.error(
            at, f"unclosed {'parenthesis' if text == '(' else 'bracket'}: add {_PAIRS[text]}"
        )
