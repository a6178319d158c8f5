"""Cuts a formula into lexemes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from .document import Document
from .limits import MAX_NAME, MAX_NESTING, MAX_SYMBOLS
from .names import FRACTIONS, LETTER, WORD
from .numerals import NUMERAL

ENDS_OPERAND = frozenset({"NUMBER", "RATIO", "WORD", "PI", "CLOSE", "RAISED"})
STARTS_OPERAND = frozenset({"NUMBER", "RATIO", "WORD", "PI", "OPEN", "SQRT", "FRAC"})

# What follows a # that need not begin a comment.
_MORE_FORMULA = (
    r"\#\.?[0-9]|\#.*(?:&[\ ;)]*+$|\#[)^])|(?:(?<=\S)|(?<=\S\ ))\#\ *+$"  # Mathematica's slot, or Basic's 2#
    r"|(?!^\#\ )\#\ *(?:[-+/^)\]]|\*\*?)\ *[\w(.]"  # an operator comes next, unless the line begins so
    r"|(?<=^\ {5})\#[\w(.]"  # a continuation mark in Fortran's column 6
    r"|\#=.*=\#\ *[^\s#=]"  # Julia's comment ends before the line does
)
COMMENT = rf"(?=\#)(?m:(?!{_MORE_FORMULA})).*"
_CONTINUATION = (
    rf"\\\n|&(?=\ *+(?:{COMMENT})?\n\s*+\S)"
    r"|\.\.\.(?=\ *\n\s*+[^-+])|(?<![-+]\ )(?<![-+])\.\.\.(?=\ *\n\s*\S)"  # MATLAB's, but not 1 + ... + x^9
)
_BLANK = (
    rf"(?:\n|\\\\)\ *+&|[^\S\n]+|\n|{COMMENT}|{_CONTINUATION}|\\\\|\\[,;:!\ ]"
    r"|\\(?:q?quad|left|right|[bB]igg?[lr]?|displaystyle)(?![A-Za-z])"
)
_DELIMITER = r"\$|\\[\[\]()]"  # of LaTeX's mathematics
_MODULE = r"(?:(?:np|numpy|math|sp|sympy)\.)?"
_LEXEMES = {
    "FOREIGN": r"//|/\*|\(\*|(?:--|\+\+)(?=\s)",  # other languages' comments and operators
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
    "END": rf"(?:{_BLANK}|{_DELIMITER})*+[;,.]?(?:{_BLANK}|{_DELIMITER})*+\Z",
    "STRAY": rf"{_DELIMITER}|\\[A-Za-z]+|\.\.\.|.",
}
_SCAN = re.compile(
    rf"(?:{_BLANK})*+(?:{'|'.join(f'(?P<{kind}>{pattern})' for kind, pattern in _LEXEMES.items())})"
)
_OPENING = re.compile(rf"(?:{_BLANK}|{_DELIMITER})*+")
_PAIRS = {"(": ")", "[": "]", "{": "}", r"\{": r"\}"}
_STRAYS = {
    "=": "an equation is not a polynomial; only a name may stand before =, at the start of a line, "
    "and an update such as += must be written out under a new name",
    ",": "a comma cannot stand here: functions and lists are not read, and each output needs its own name =",
    ";": "a semicolon cannot stand here; start each output with name =",
    ".": "a dot cannot stand here: write * for a product, and no function but sqrt",
    "#": "this # may be Mathematica's slot or Fortran's continuation mark, and not a comment; "
    "name the variable, take out the mark, or begin the comment with a space and a word",
    "&": "& is read only where a formula goes on from one line to the next",
    "`": "a backtick is not part of a polynomial; take out the code fence",
    "'": "a prime is not part of a polynomial; it may follow only an output's bare name, as in x' =",
    "_": "_ is not part of a polynomial here; write a number without separators or a kind, as in 1000.5",
    r"\sqrt": "only square roots are read",
    "--": "-- may be a comment or the bar of a fraction; write # for the one and / for the other",
    **dict.fromkeys("─⎛⎜⎡⎢╲↪", "this formula is drawn on several lines; print it on one, with ^ and /"),
    **dict.fromkeys(
        ["//", "/*", "(*", "%", "!", "++"], "this is not part of a polynomial, and only # begins a comment"
    ),
    **dict.fromkeys(["...", "…"], "write out the terms that the dots stand for"),
    **dict.fromkeys(["$", r"\(", r"\)", r"\[", r"\]"], "this mark is read only around a whole formula"),
}


class Lexeme(NamedTuple):
    kind: str
    text: str
    at: int

    @property
    def end(self) -> int:
        return self.at + len(self.text)


def scan(document: Document, start: int, end: int, symbols: Iterator[int]) -> Iterator[Lexeme]:
    """The lexemes between two positions, with their brackets matched. `symbols` counts them."""
    unclosed: list[Lexeme] = []
    opening = _OPENING.match(document.text, start, end)
    assert opening
    for match in _SCAN.finditer(document.text, opening.end(), end):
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
            if _PAIRS[bracket := unclosed.pop().text] != text:
                raise document.error(at, f"this {text} does not match the {bracket} before it")
        elif kind == "WORD" and len(text) > MAX_NAME:
            raise document.error(at, f"a name passes the limit of {MAX_NAME} characters")
        elif kind in ("STRAY", "FOREIGN"):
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
