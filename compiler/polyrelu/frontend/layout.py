"""Refuses text whose lines, gaps or brackets mean something else to the program that printed it.

The scanner passes over blanks and joins lines. Nothing here changes a reading: each rule can only refuse.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import pairwise

from .document import Document
from .scanner import ENDS_OPERAND, STARTS_OPERAND, Lexeme

_ENDS_FACTOR = ENDS_OPERAND | {"FUNCTION"}  # a function's name may yet turn out to be a variable's
_OPERATORS = ("SIGN", "TIMES", "DIVIDE", "POWER")
_NUMBER_ROW = re.compile(r"\ *+(?P<first>[0-9]++)[0-9\ ]*+\n(?=(?!\ *\+)(?P<below>.*))")
_FIXED_FORM = re.compile(r"\n(?:\ {5}(?![\s&])|(?=[*Cc]\s))")  # a mark in column 6, or a comment in column 1
_LINE_DOUBTS = {
    r"\n\ *+(?=[-+*/][-+*/\ ]*+\n)": "a line of signs may be the bar of a fraction; write the formula with /",
    r"\n(?=[-*]\ [A-Za-z]{3,}+\ [A-Za-z]|\*\ [A-Za-z]{3,}+\ *(?:\n|\Z))": (
        "this line may be a remark or more of the formula; put # before it, or indent it"
    ),
}
_ROW_BREAK = re.compile(r"(?:\s|\#.*+)*\n(?P<row>(?P<indent>\ *)-.*)")
_LABEL = re.compile(r"\([0-9]+(?:\.[0-9]+)*[a-d]?\)[\ $.,;]*+(?:\n|\#|\Z)")  # an equation's number
_CELL_NAME = re.compile(r"[A-Z]{1,2}[1-9][0-9]*")
_WIDE = re.compile(r"\t|\s{3}|quad")
_CUT_NUMBER = re.compile(r"[0-9.][eEdD][-+]?\Z")
_CONTINUED = re.compile(r"\s*(?:&|\.\.\.|\\\n)")


def check_lines(document: Document, start: int, end: int) -> None:
    """What shows in a formula's text, before it is scanned."""
    text = document.text
    if re.compile(r"\s*\$[0-9][^$]*\Z").match(text, start, end):
        raise document.error(start, "$ before a number may stand for a column; give the variable a name")
    if (first_break := text.find("\n", start, end)) < 0:
        return
    for at in [start, *(found.end() for found in re.compile("\n").finditer(text, start, end))]:
        if (row := _NUMBER_ROW.match(text, at, end)) and _is_above_a_base(row):
            message = "these may be exponents for the line below; write the formula on one line, with ^"
            raise document.error(row.start("first"), message)
    indented = text.startswith(" " * 6, text.rfind("\n", 0, first_break) + 1)
    if indented and (mark := _FIXED_FORM.search(text, start, end)):
        message = "in this column, Fortran marks a continuation or a comment; join the lines without the mark"
        raise document.error(mark.end(), message)
    for pattern, message in _LINE_DOUBTS.items():
        if found := re.compile(pattern).search(text, start, end):
            raise document.error(found.end(), message)


def _is_above_a_base(row: re.Match[str]) -> bool:
    """An exponent stands just past the end of an operand, or one further if `y = ` was printed before it."""
    column = row.start("first") - row.start()
    return bool(re.search(r"[\w)\]] ", f"{row['below']} "[max(column - 2, 0) : column + 1]))


def check_gaps(document: Document, lexemes: Sequence[Lexeme]) -> None:
    """What stands between two lexemes must leave no doubt of how they are joined."""
    for k, (before, after) in enumerate(pairwise(lexemes)):
        gap = document.written[before.end : after.at]
        if not gap:
            continue
        if "\n" in gap or "\\\\" in gap:
            if doubt := _doubt_at_a_break(document.text, lexemes[k : k + 3]):
                raise document.error(after.at, doubt)
        elif _are_factors(before, after) and (_WIDE.search(gap) or _LABEL.match(document.text, after.at)):
            message = "this may be a factor, a label, a unit or another formula; write * or take it out"
            raise document.error(after.at, message)


def _are_factors(before: Lexeme, after: Lexeme) -> bool:
    return before.kind in ENDS_OPERAND and after.kind in STARTS_OPERAND


def _doubt_at_a_break(text: str, lexemes: Sequence[Lexeme]) -> str | None:
    """Given the last lexeme of a line and the first two of the next."""
    before, after, *rest = lexemes
    if before.kind in _ENDS_FACTOR and after.kind in STARTS_OPERAND:
        return "an operator is missing between these lines; to start another output, write name ="
    if _CUT_NUMBER.search(text, max(before.end - 3, 0), before.end):
        return "the line above may end inside a number's exponent; join the lines"
    if after.kind not in _OPERATORS or after.text == "+" or _CONTINUED.match(text, before.end):
        return None
    # Fortran marks a line with any sign, and some typesetters repeat the last one.
    followed = after.text == "**" or any(one.kind == "SIGN" for one in rest)
    preceded = before.text == after.text or (before.kind in _OPERATORS and text.startswith(" ", after.end))
    if followed or preceded:
        return f"this {after.text[0]} may only mark that the line goes on; join the lines"
    return None


def check_rows(document: Document, lexemes: Sequence[Lexeme]) -> None:
    """A line that begins with a minus may be the next formula of a column, if it is flush with the first."""
    text, depth = document.text, 0
    start = text.rfind("\n", 0, lexemes[0].at) + 1
    margin, width = lexemes[0].at - start, len(text[start : text.find("\n", start)].rstrip())
    for before, after in pairwise(lexemes):
        depth += (before.kind == "OPEN") - (before.kind == "CLOSE")
        if after.text != "-" or before.kind not in _ENDS_FACTOR or depth:
            continue
        gap = _ROW_BREAK.match(text, before.end)
        if gap and (len(gap["indent"]) <= margin or len(gap["row"].rstrip()) == width):
            message = "this line may go on from the last or be another output; indent it, or add name ="
            raise document.error(after.at, message)


def check_lists(document: Document, lexemes: Sequence[Lexeme]) -> None:
    """Brackets may hold a list, whose items a comma or, between square brackets, a space divides."""
    opened, commas = list[int](), dict[int, Lexeme]()
    for k, lexeme in enumerate(lexemes):
        if lexeme.kind == "CLOSE":
            first = opened.pop()
            grouping = lexeme.text == ")" and k > first + 2 and (first, k) != (0, len(lexemes) - 1)
            if first in commas and not grouping and not _is_argument(document, lexemes, first):
                message = "this comma may mark decimals or divide a list, which is not read; write a point"
                raise document.error(commas[first].at, message)
        elif opened and lexeme.kind == "NUMBER" and re.search("[0-9],", lexeme.text):
            commas.setdefault(opened[-1], lexeme)
        square = opened and lexemes[opened[-1]].text == "["
        if square and _starts_an_item(lexemes, k) and not _is_argument(document, lexemes, opened[-1]):
            message = "between square brackets a space may divide a list, which is not read; use parentheses"
            raise document.error(lexeme.at, message)
        if lexeme.kind == "OPEN":
            opened.append(k)


def _starts_an_item(lexemes: Sequence[Lexeme], k: int) -> bool:
    """As y does in [x y] and in [x -y]."""
    before, this, after = lexemes[k - 1 : k + 2]
    signed = this.kind == "SIGN" and this.end == after.at
    return before.kind in ENDS_OPERAND and before.end < this.at and (signed or this.kind in STARTS_OPERAND)


def _is_argument(document: Document, lexemes: Sequence[Lexeme], k: int) -> bool:
    """Whether the bracket at `k` is a command's, such as Sqrt's or \\frac's."""
    return document.text.endswith(("\\left", "}"), 0, lexemes[k].at) or (
        k > 0 and lexemes[k - 1].kind in ("FRAC", "ROOT", "FUNCTION")
    )


def check_cell(document: Document, lexemes: Sequence[Lexeme]) -> None:
    """In a spreadsheet -x^2 is (-x)^2, and x^2^3 is (x^2)^3."""
    opened, base = [], 0  # where the last operand began
    for k, lexeme in enumerate(lexemes):
        if lexeme.kind == "POWER" and base:
            lead = lexemes[base - 1]
            negated = lead.text == "-" and (base == 1 or lexemes[base - 2].kind not in ENDS_OPERAND)
            if negated or lead.kind == "POWER":
                message = f"a spreadsheet takes this {lead.text} before the next power; add parentheses"
                raise document.error(lead.at, message)
        elif lexeme.kind == "OPEN":
            opened.append(k)
        base = opened.pop() if lexeme.kind == "CLOSE" else k
        if base and lexemes[base - 1].kind == "FUNCTION":
            base -= 1


def check_logarithms(document: Document, lexemes: Sequence[Lexeme], is_cell: bool) -> None:
    """A spreadsheet's LOG has base 10, and Fortran's is natural."""
    spellings = ("LOG", "Log", "log") if is_cell else ("LOG",)
    found = next((one for one in lexemes if one.text in spellings), None)
    if found and (is_cell or any(_CELL_NAME.fullmatch(one.text) for one in lexemes)):
        raise document.error(found.at, f"in a spreadsheet {found.text} has base 10; write LN or LOG10")
