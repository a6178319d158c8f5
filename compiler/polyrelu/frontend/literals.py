"""Refuses numbers that have a second reading, given the rest of the text: 1,000, 2E+1 and 0.25f."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from . import numerals
from .document import Document, brief
from .names import Names, tidy
from .scanner import ENDS_OPERAND, STARTS_OPERAND, Lexeme
from .statements import Expression

# Numbers as C, Fortran, Julia, R and others write them. The first kind stands beside real products in Julia.
_SUFFIXED = re.compile(
    r"(?P<anywhere>[0-9.]+(?:[dDf](?:0|[-+][0-9]+)|im\b))"
    r"|(?:[0-9.]+(?:[eE][-+]?[0-9]+)?(?:[fFdDijuU]|[uU]?[lL]{1,2}|[dDf][0-9]+)"
    r"|[0-9]*\.[0-9]*[qQb][-+]?[0-9]+|0[xXbo][0-9a-fA-F]+)\b(?!\^|\*\*)"
)


def check_suffixes(texts: Sequence[Expression], declared: Names, starred: bool) -> None:
    """Letters after digits are a factor only in algebra: where * is left out, or they are known as a name."""
    suffixed: dict[str, tuple[Document, Lexeme, re.Match[str]]] = {}
    free, terse = set[str](), False  # words that stand on their own, and whether one has no * beside it
    for text in texts:
        edge = Lexeme("", "", 0)
        row = [edge, *text.lexemes, edge]
        for k, word in enumerate(row):
            if word.kind != "WORD":
                continue
            before, after = row[k - 1], row[k + 1]
            glued = before.kind == "NUMBER" and before.end == word.at
            if glued and (number := _SUFFIXED.match(text.document.text, before.at)):
                suffixed.setdefault(word.text, (text.document, before, number))
            else:
                free.add(word.text)
                terse |= before.kind in ENDS_OPERAND or after.kind in STARTS_OPERAND
    for name, (document, digits, number) in suffixed.items():
        known = name in free or declared.find(name) is not None
        if (starred or not known) and (number["anywhere"] or not terse):
            fix = f"write a plain number such as 1.5e-3, or * before {tidy(name)}"
            raise document.error(digits.at, f"{brief(number[0])} may be one number or a product; {fix}")


def _numbers(texts: Sequence[Expression]) -> Iterator[tuple[Document, Lexeme]]:
    return ((text.document, one) for text in texts for one in text.lexemes if one.kind == "NUMBER")


def check_marks(texts: Sequence[Expression], variables: set[str]) -> None:
    """A comma may group thousands, and the E of 2E+1 may be a variable."""
    written = dict.fromkeys(lexeme.text for _, lexeme in _numbers(texts))
    if doubt := numerals.comma_doubt(written):
        document, lexeme = next(pair for pair in _numbers(texts) if pair[1].text == doubt[0])
        raise document.error(lexeme.at, doubt[1])
    marked = {text: numerals.parts(text) for text in written if re.search("[eEdD]", text)}
    # Nobody writes the term + 01, so such an exponent shows what the mark is for in this text.
    settled = {mark for _, mark, exponent in marked.values() if exponent.lstrip("+-").startswith("0")}
    for document, (_, text, at) in _numbers(texts):
        if text not in marked:
            continue
        mantissa, mark, exponent = marked[text]
        multiplies = document.text[at + len(text) : at + len(text) + 2].lstrip().startswith("*")
        doubtful = mark in "dD" or (mark in variables and mantissa != "1" and not multiplies)
        if mark + exponent in variables or (doubtful and mark not in settled):
            product, number = f"{mantissa}*{mark}{exponent}", f"{mantissa}*10^{exponent}"
            raise document.error(at, f"{text} may be one number or a product; write {number} or {product}")
