"""Cuts a formula into lexemes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from .document import Document
from .functions import ARITY, JUMPS, SPELLING, canonical, discontinuous
from .limits import MAX_NAME, MAX_NESTING, MAX_SYMBOLS
from .names import FRACTIONS, LETTER, LOWERED, WORD, tidy
from .numerals import NUMERAL

ENDS_OPERAND = frozenset({"NUMBER", "RATIO", "WORD", "PI", "EULER", "CLOSE", "RAISED"})
STARTS_OPERAND = frozenset({"NUMBER", "RATIO", "WORD", "PI", "EULER", "OPEN", "ROOT", "FRAC", "FUNCTION"})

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
    r"|\\(?:q?quad|left|right|[bB]igg?[lr]?|displaystyle)(?![A-Za-z|])"
)
_DELIMITER = r"\$|\\[\[\]()]"  # of LaTeX's mathematics
_MODULE = r"(?:(?:np|numpy|jnp|[mM]ath|sp|sympy|torch|F|(?:scipy\.)?special)\.|std::)"
_UPRIGHT = r"\\(?:operatorname|mathrm|text)\{"
_FUNCTION = (
    rf"{_MODULE}?{SPELLING}(?:(?<=[₀-₉}}])|(?!{LETTER}|[0-9_{LOWERED}]))|{_UPRIGHT}{SPELLING}\}}"
    # After a backslash a name is letters alone: \log2x is the logarithm of 2x.
    rf"|\\(?:log|exp)(?=[0-9])|\\log_(?:[0-9]+|\{{[0-9]+\}})|\\{SPELLING}(?![A-Za-z])"
)
_LEXEMES = {
    "FOREIGN": r"//|/\*|\(\*|(?:--|\+\+|(?<=\s)\|\|)(?=\s)",  # other languages' comments and operators
    "POWER": r"\.?\^|\*\*",
    "TIMES": r"\.?\*|\\(?:cdot|times|ast)(?![A-Za-z])",
    "DIVIDE": r"\.?/|\\div(?![A-Za-z])",
    "SIGN": r"[-+]",
    "NUMBER": NUMERAL,
    "OPEN": r"[(\[{]|\\\{",
    "CLOSE": r"[)\]}]|\\\}",
    "BAR": r"\||\\(?:left|right|[bB]igg?[lr]?)\||\\[lr]?vert(?![A-Za-z])",
    "ROOT": r"[√∛∜]|\\sqrt(?:\ *\[[1-9][0-9]{0,3}\]|(?![A-Za-z]|\s*\[))",
    "PI": rf"π(?![_₀-₉])|\\pi(?![A-Za-z_])|{_MODULE}(?:pi|PI)\b|(?:pi|PI)\(\)",
    "EULER": rf"{_MODULE}[eE]\b",
    "JUMP": rf"(?:{_MODULE}|\\|{_UPRIGHT})?(?i:{JUMPS})(?=\}}?\ *(?:[(\[{{]|\\left))|\\l(?:floor|ceil)|[⌊⌈]",
    "FUNCTION": rf"(?=[\\A-Za-z][A-Za-z.])(?<![0-9](?=d))(?:{_FUNCTION})",  # 2dsin(x) may be 2·d·sin(x)
    "UNKNOWN": rf"{_MODULE}\w+|\\operatorname\{{\w+\}}",
    "WORD": WORD,
    "RAISED": r"[⁺⁻]?[⁰¹²³⁴-⁹]+",
    "RATIO": rf"[{FRACTIONS}]|\\[dt]?frac\ ?[0-9]{{2}}",
    "FRAC": r"\\[dt]?frac(?![A-Za-z])",
    "END": rf"(?:{_BLANK}|{_DELIMITER})*+[;,.]?(?:{_BLANK}|{_DELIMITER})*+\Z",
    "COMMA": "[,;]",
    "STRAY": rf"{_DELIMITER}|\\[A-Za-z]+|\.\.\.|.",
}
_SCAN = re.compile(
    rf"(?:{_BLANK})*+(?:{'|'.join(f'(?P<{kind}>{pattern})' for kind, pattern in _LEXEMES.items())})"
)
_OPENING = re.compile(rf"(?:{_BLANK}|{_DELIMITER})*+")
_PAIRS = {"(": ")", "[": "]", "{": "}", r"\{": r"\}", "|": "|"}
_SEMICOLONS = re.compile(r";[^;=\n()]*+[()]")  # between operands, as in a spreadsheet with decimal commas
_TAKES_COMMAS = {*ARITY, "log", "atan"}  # the last two have a second operand in some languages
_BY_AXIS = re.compile(r"(?:np|numpy|torch)\.(?:min|max)\Z")
_STRAYS = {
    "=": "an equation is not a formula; only a name may stand before =, at the start of a line, "
    "and an update such as += must be written out under a new name",
    ",": "a comma cannot stand here: lists are not read, and each output needs its own name =",
    ";": "a semicolon cannot stand here; start each output with name =",
    ".": "a dot cannot stand here: write * for a product, and a function by its plain name",
    "#": "this # may be Mathematica's slot or Fortran's continuation mark, and not a comment; "
    "name the variable, take out the mark, or begin the comment with a space and a word",
    "&": "& is read only where a formula goes on from one line to the next",
    "`": "a backtick is not part of a formula; take out the code fence",
    "'": "a prime is not part of a formula; it may follow only an output's bare name, as in x' =",
    "_": "_ is not part of a formula here; write a number without separators or a kind, as in 1000.5",
    r"\sqrt": "the index of a root must be a whole number; write a power",
    **dict.fromkeys([*"<>≤≥", r"\begin"], discontinuous("a choice by cases")),
    "--": "-- may be a comment or the bar of a fraction; write # for the one and / for the other",
    **dict.fromkeys("─⎛⎜⎡⎢╲↪", "this formula is drawn on several lines; print it on one, with ^ and /"),
    **dict.fromkeys(
        ["//", "/*", "(*", "%", "!", "++"], "this is not part of a formula, and only # begins a comment"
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


@dataclass
class _Bracket:
    """One that is open. `owner` is the lexeme before it, and the rest is what it holds so far."""

    opening: Lexeme
    owner: Lexeme
    commas: int = 0
    in_number: Lexeme | None = None  # a comma that stands between two digits
    inner_bar: bool = False  # a bar that was taken to close, though it could have opened

    @property
    def function(self) -> str | None:
        return function_name(self.owner.text) if self.owner.kind == "FUNCTION" else None


def function_name(text: str) -> str:
    """The canonical name of a FUNCTION lexeme."""
    return canonical(tidy(re.sub(rf"{_MODULE}|{_UPRIGHT}|_", "", text)))


def scan(document: Document, start: int, end: int, symbols: Iterator[int]) -> Iterator[Lexeme]:
    """The lexemes between two positions, with their brackets matched. `symbols` counts them."""
    before = Lexeme("", "", start)
    unclosed = [_Bracket(before, before)]
    divider = ";" if _SEMICOLONS.search(re.sub("#.*", "", document.text[start:end])) else ","
    match = _OPENING.match(document.text, start, end)
    assert match
    position = match.end()
    while (match := _SCAN.match(document.text, position, end)) and match.lastgroup != "END":
        kind, inside = str(match.lastgroup), unclosed[-1]
        text, (at, position) = match[kind], match.span(kind)
        if next(symbols) > MAX_SYMBOLS:
            raise document.error(at, f"the text passes the limit of {MAX_SYMBOLS:,} symbols")
        if kind == "BAR":
            kind, text = _side_of_bar(document, inside, before, Lexeme(kind, text, at)), "|"
            at = position - 1
        elif kind == "NUMBER" and divider in text.replace("{,}", "") and inside.function in _TAKES_COMMAS:
            text = text.partition(",")[0].removesuffix("{")
            position, inside.in_number = at + len(text), Lexeme("COMMA", ",", at + len(text))
        lexeme = Lexeme(kind, text, at)
        if before.kind == "CLOSE" and before.text == "|" and kind in STARTS_OPERAND and text != "|":
            inside.inner_bar = True
        if kind == "OPEN":
            unclosed.append(_Bracket(lexeme, before))
            if len(unclosed) > MAX_NESTING + 1:
                raise document.error(at, f"brackets nest past the limit of {MAX_NESTING:,}")
        elif kind == "CLOSE":
            _check_closing(document, unclosed.pop(), lexeme)
        elif kind == "COMMA" and text == divider and inside.function:
            inside.commas += 1
        elif kind in ("WORD", "FUNCTION") and len(text) > MAX_NAME:
            raise document.error(at, f"a name passes the limit of {MAX_NAME} characters")
        elif kind == "FUNCTION" and _BY_AXIS.search(text):
            raise document.error(at, f"the second operand of {text} is an axis; write {text[-3:]} alone")
        elif kind in ("STRAY", "FOREIGN", "COMMA", "JUMP", "UNKNOWN"):
            raise document.error(*_complaint(lexeme, inside))
        yield (before := lexeme)
    _, text, at = unclosed[-1].opening
    if text:
        name = {"(": "parenthesis", "|": "bar"}.get(text, "bracket")
        raise document.error(at, f"unclosed {name}: add {_PAIRS[text]}")


def _side_of_bar(document: Document, inside: _Bracket, before: Lexeme, bar: Lexeme) -> str:
    """A plain bar closes wherever it can. So |a|b|c| would be |a|·b·|c|, but may mean |a·|b|·c|."""
    if side := re.match(r"\\(?:[bB]igg?)?([lr])", bar.text):
        return "OPEN" if side[1] == "l" else "CLOSE"
    if before.kind not in ENDS_OPERAND:
        return "OPEN"
    if inside.opening.text == "|":
        return "CLOSE"
    if inside.inner_bar:
        raise document.error(bar.at, "these bars can be paired in two ways; write abs(…), or the * signs")
    return "OPEN"


def _check_closing(document: Document, bracket: _Bracket, closing: Lexeme) -> None:
    opening, (_, text, at) = bracket.opening.text, closing
    if not opening:
        raise document.error(at, f"this {text} closes nothing")
    if _PAIRS[opening] != text:
        raise document.error(at, f"this {text} does not match the {opening} before it")
    # With just the operands that the function needs, no comma can be spared for a number.
    if bracket.in_number and bracket.commas >= ARITY.get(bracket.function or "", 1):
        message = "this comma may mark decimals or divide operands; write a point, or a space after it"
        raise document.error(bracket.in_number.at, message)


def _complaint(lexeme: Lexeme, inside: _Bracket) -> tuple[int, str]:
    kind, text, at = lexeme
    if kind == "JUMP":
        return at, discontinuous(re.sub(_UPRIGHT, "", text))
    if kind == "COMMA" and inside.owner.kind == "WORD":
        kind, text, at = "UNKNOWN", inside.owner.text, inside.owner.at
    if kind == "UNKNOWN":
        return at, f"{text[:40]} is not a function that is read"
    shown = text[:40] if text.isprintable() else ascii(text)
    return at, _STRAYS.get(text, f"{shown} is not part of a formula")
