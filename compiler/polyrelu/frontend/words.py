"""Decides what each word of a text means: a variable, a product of variables, or a refusal.

A wrong guess would have the wrong formula proven, so a word that the text does not settle is refused.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain

from polyrelu_runtime.errors import InputError, listing
from polyrelu_runtime.limits import MAX_VARIABLES

from .document import Document
from .functions import SPELLING
from .literals import check_marks, check_suffixes
from .names import GREEK, LETTER, Names, key, natural, tidy
from .scanner import ENDS_OPERAND, STARTS_OPERAND, Lexeme
from .statements import Expression

Factor = tuple[str, int]  # a name, and the power that a spreadsheet's x2 gives it
PI, EULER = "π", "ℯ"  # stand for the constants among names; no word holds them
PI_WORDS = ("pi", "Pi", "PI")

_UNREAD = re.compile(r"(?i:(?:arc|a)(?:cot|sec|csc)h?|sign|sgn|mod|floor|ceil)")  # functions, even if bare
_RUN_ON = re.compile(rf"((?:arc|a)?(?:sin|cos|tan)h?|exp|ln|log|sqrt)([0-9]*{LETTER})")  # sinx
_FUNCTION = re.compile(SPELLING)
_NOT_NUMBERS = {"nan", "inf", "infinity", "indeterminate", "none", "null"}
_KEYWORDS = {"return", "if", "else", "end", "for", "where", "with", "and", "or", "not"}
_PIECE = re.compile(rf"{LETTER}(?:_?[0-9]+|(?:\[[0-9,]+\])+)?")
_ARGUMENT = re.compile(r"\ *(?:\\left)?[(\[](?P<lone>[^-+()\[\]]{0,200}[)\]])?")
_SPACED_EXPONENT = re.compile(r"[eE]\ *[-+]\ *[0-9]")  # 1.5E - 3, as typeset text gives 1.5E-3
_C_CONSTANT = re.compile(r"M_(?:E|(?:[12]_)?(?:PI|SQRT|LN|LOG)\w*)")
_ALPHABETS = tuple(map(set, ("xyz", "abcd", "uvw", "pqr", "st")))  # letters that algebra uses together
_DECLARE = "declare the variables, as in --variables"


@dataclass
class _Use:
    """Where a word first stands, and the company that it keeps anywhere in the text."""

    document: Document
    at: int
    beside: bool = False  # next to another factor, with no sign between
    apart: bool = False  # set off from another word by a space or a *
    raised: bool = False
    after_number: bool = True  # always
    called: bool = True  # always followed by brackets, as a function would be
    bracketed: bool = False  # somewhere
    exponential: bool = True  # always raised to a power that holds a variable


class Vocabulary:
    """The words of some formulas. `meanings` has each word's factors, and `variables` the inputs they use."""

    def __init__(self, texts: Sequence[Expression], declared: Sequence[str], outputs: Sequence[str]) -> None:
        self._uses: dict[str, _Use] = {}
        self._starred = False
        for formula in texts:
            self._survey(formula)
        self._functions = {key(text.name) for text in texts if text.name and text.arguments}
        self._declared, self._outputs = Names(declared), Names(outputs)
        check_suffixes(texts, self._declared, self._starred)
        self._keys = {key(word) for word in self._uses}
        self._pieces = {word: _pieces(word) for word in self._uses}
        self._shared = Counter(chain.from_iterable(map(set, self._pieces.values())))
        self._raised = {key(word) for word, use in self._uses.items() if use.raised}
        self._factor = cache(self._read_factor)
        self.meanings: dict[str, list[Factor]] = {}
        used: dict[str, str] = {}  # the first spelling of each name
        for word, use in self._uses.items():
            try:
                self.meanings[word] = self._meaning(word)
                for name, _ in self.meanings[word]:
                    if name != PI and self._outputs.find(name) is None:
                        used.setdefault(key(name), name)
                if len(used) > MAX_VARIABLES:
                    raise InputError(f"the variables pass the limit of {MAX_VARIABLES:,}")
            except InputError as fault:
                raise use.document.error(use.at, str(fault)) from None
        for letter in "eE":
            if self._settle_euler(letter):
                del used[letter]
        self.variables = tuple(declared or sorted(used.values(), key=natural))
        if not declared:
            self._check_lost_powers(set(used))
        check_marks(texts, set(map(key, [*self.variables, *outputs])))

    def _survey(self, formula: Expression) -> None:
        edge = Lexeme("", "", 0)
        row = [edge, *formula.lexemes, edge, edge]
        for k, (kind, word, at) in enumerate(row):
            if kind == "TIMES":
                self._starred = True
            elif kind == "WORD":
                use = self._use(formula, row[k])
                before, after = row[k - 1], row[k + 1]
                partner = row[k + 2] if after.kind == "TIMES" else after
                if (
                    partner.kind == "WORD"
                    and partner.at > at + len(word)
                    and "pi" not in (word, partner.text)
                ):
                    use.apart = self._use(formula, partner).apart = True
                use.beside |= before.kind in ENDS_OPERAND or after.kind in STARTS_OPERAND
                use.raised |= after.kind in ("POWER", "RAISED")
                use.after_number &= before.kind == "NUMBER"
                use.called &= after.kind == "OPEN"
                use.bracketed |= after.kind == "OPEN"
                use.exponential = use.exponential and after.kind == "POWER" and _holds_variable(row, k + 2)

    def _settle_euler(self, letter: str) -> bool:
        """An e that is not declared is Euler's number, if every use of it has a variable in its exponent."""
        holders = {word: [tidy(name) for name, _ in factors] for word, factors in self.meanings.items()}
        holders = {word: names for word, names in holders.items() if letter in names}
        if not holders or any(names.find(letter) is not None for names in (self._declared, self._outputs)):
            return False
        if any(letter in names[:-1] or not self._uses[word].exponential for word, names in holders.items()):
            return False
        for word in holders:
            self.meanings[word][-1] = EULER, 1
        return True

    def _use(self, formula: Expression, word: Lexeme) -> _Use:
        return self._uses.get(word.text) or self._uses.setdefault(word.text, _Use(formula.document, word.at))

    def _meaning(self, word: str) -> list[Factor]:
        use = self._uses[word]
        call = _ARGUMENT.match(use.document.text, use.at + len(word))
        if (position := self._declared.find(word)) is not None:
            return [(self._declared.names[position], 1)]
        if (position := self._outputs.find(word)) is not None:
            if (use.bracketed and key(word) in self._functions) or (call and call["lone"]):
                raise InputError(f"{word} is an output, and cannot be called; for a product write *")
            return [(self._outputs.names[position], 1)]
        name, stem = tidy(word), re.split(r"[(\[]", tidy(word))[0]
        if name in PI_WORDS:
            if all(self._declared.find(letter) is not None for letter in name):
                raise InputError(f"{name} may be the constant or a product; write π or {'*'.join(name)}")
            return [(PI, 1)]
        if _UNREAD.fullmatch(stem):
            raise InputError(f"{stem} is not a function that is read; if it is a variable, {_DECLARE} {stem}")
        run_on = _RUN_ON.fullmatch(name)
        if run_on and (run_on[2][-1] in "xyz" or run_on[2][-1] in GREEK or self._is_known(run_on[2][-1])):
            fix = f"write {run_on[1]}({run_on[2]}), or {_DECLARE} {name}"
            raise InputError(f"{name} may be a variable or a function's value; {fix}")
        if name.lower() in _NOT_NUMBERS:
            raise InputError(f"{name} is not a finite number")
        if self._declared.names:
            return self._spelled(word)
        if name.lower() in _KEYWORDS and use.beside:
            raise InputError(f"{name} is not part of a formula; give the formula alone")
        if _C_CONSTANT.fullmatch(name):
            raise InputError(f"{name} may be C's constant; write pi or its value, or {_DECLARE} {name}")
        if not use.raised and _SPACED_EXPONENT.match(use.document.text, use.at) and use.after_number:
            raise InputError(
                f"{name} may be a variable or an exponent; take out the spaces, or {_DECLARE} {name}"
            )
        if name.endswith(")") and (len(stem) > 1 or key(stem) in self._keys):
            raise InputError(
                f"{name} may be a variable, a function or a product; write * or {_DECLARE} {name}"
            )
        names = self._guess(word)
        if use.called and call and len(names) == 1 and (call["lone"] or len(name) > 1):
            raise InputError(f"{name} looks like a function, but is none that is read; for a product write *")
        return [(name, 1) for name in names]

    def _spelled(self, word: str) -> list[Factor]:
        """The one way to spell a word with declared names."""
        name, use = tidy(word), self._uses[word]
        ways: list[list[list[Factor]]] = [[[]]]  # up to two for each prefix
        for end in range(1, len(name) + 1):
            whole = not name[end : end + 1].isdigit()
            lasts = ((k, self._factor(name[k:end])) for k in range(end) if whole and ways[k])
            ways.append([[*way, last] for k, last in lasts if last for way in ways[k]][:2])
        if use.exponential and name[-1] in "eE" and self._declared.find(name[-1]) is None:
            ways[-1] += [[*way, (name[-1], 1)] for way in ways[-2]]
        if len(ways[-1]) > 1:
            first, second = ("*".join(name for name, _ in way) for way in ways[-1][:2])
            raise InputError(f"{name} may be {first} or {second}; write the * signs")
        if not ways[-1] or key(word) in GREEK.values() or (word.startswith("\\") and len(name) > 1):
            hint = "once one variable is declared or has a box, all must"
            if name in ("e", "E"):
                hint += ", and Euler's number is exp(1)"
            elif use.called:
                hint = "nor is it a function that is read"
            raise InputError(f"{name} is not a declared variable ({listing(self._declared.names)}); {hint}")
        return ways[-1][0]

    def _read_factor(self, text: str) -> Factor | None:
        if self._declared.find(text) is not None:
            return text, 1
        if text == "pi":
            return PI, 1
        power = re.fullmatch(rf"({LETTER}+)([2-9]|[1-9][0-9])", text)
        if not power or self._declared.find(power[1]) is None:
            return None
        indexed = any(re.fullmatch(rf"{key(power[1])}[0-9]+", key(name)) for name in self._declared.names)
        return None if indexed else (power[1], int(power[2]))

    def _guess(self, word: str) -> list[str]:
        """An undeclared word as one name or several. docs/input.md gives these rules in prose."""
        name, pieces = tidy(word), self._pieces[word]
        greek = key(word).rstrip("0123456789") in GREEK.values() or (len(pieces) == 2 and pieces[0] == "Δ")
        if greek or word.startswith("\\") or len(pieces) == 1:
            return [name]
        terse = self._uses[word].beside or not self._starred  # the author leaves out * signs
        if pieces and (all(len(piece) > 1 for piece in pieces) or (terse and self._is_product(word))):
            return pieces
        halves = ([name[:k], name[k:]] for k in range(1, len(name)) if terse and name[k].isalpha())
        joined = next((two for two in halves if all(map(self._is_known, two))), None)
        if joined or (pieces and self._may_be_product(word, terse)):
            factors = joined or pieces
            raise InputError(
                f"{name} may be a variable or a product; write {'*'.join(factors)}, "
                f"or {_DECLARE} {','.join(dict.fromkeys(factors))} or --variables {name}"
            )
        return [name]

    def _alone(self, word: str) -> list[bool]:
        """Whether each of a word's pieces also stands by itself. The e of xe^x counts as doing so."""
        pieces = self._pieces[word]
        is_euler = self._uses[word].exponential and pieces[-1] == "e"
        return [key(piece) in self._keys for piece in pieces[:-1]] + [
            is_euler or key(pieces[-1]) in self._keys
        ]

    def _is_product(self, word: str) -> bool:
        pieces = self._pieces[word]
        alone = self._alone(word)
        met = [known or self._shared[piece] > 1 for piece, known in zip(pieces, alone, strict=True)]
        coefficient = (
            len(pieces) == 2 and (pieces[0] in "abc" or len(pieces[0]) > 1) and pieces[1][0] in "xyzt"
        )
        use = self._uses[word]
        algebra = use.beside or use.exponential or any(key(piece) in self._raised for piece in pieces)
        return (_akin(pieces) and any(met)) or (coefficient and met[1]) or (all(alone) and algebra)

    def _may_be_product(self, word: str, terse: bool) -> bool:
        pieces, use = self._pieces[word], self._uses[word]
        alone, letters = self._alone(word), [piece[0] for piece in pieces]
        short = len(pieces) == 2 or (len(pieces) == 3 and (use.beside or any(alone) or word[:2] == "pi"))
        unlike_a_word = short or letters == sorted(set(letters)) or not re.search("(?i)[aeiou]", word)
        return _akin(pieces) or all(alone) or (terse and unlike_a_word and (any(alone) or not use.apart))

    def _is_known(self, text: str) -> bool:
        return key(text) in self._keys or text in GREEK.values() or _FUNCTION.fullmatch(text) is not None

    def _check_lost_powers(self, keys: set[str]) -> None:
        """Refuse an x2 that may be x², as spreadsheets and PDF files give it."""
        counted = {name[:-1] for name in keys if re.search(r"\D[01]$", name)}
        bare = not self._starred and not self._raised
        for word, factors in self.meanings.items():
            use, stems = self._uses[word], [name.rstrip("0123456789") for name, _ in factors]
            for (name, _), stem in zip(factors, stems, strict=True):
                power = name[len(stem) :]
                if (
                    not power
                    or not stem.isalpha()
                    or name not in word
                    or self._outputs.find(name) is not None
                ):
                    continue
                terse = (bare or use.beside or len(factors) > 1) and len(stem) == 1 and stems.count(stem) == 1
                if key(stem) not in counted and (key(stem) in keys or (terse and not counted)):
                    meanings = f"{name} may be a variable or {stem}^{power}"
                    raise use.document.error(use.at, f"{meanings}; {_DECLARE} {stem} or --variables {name}")


def _holds_variable(row: Sequence[Lexeme], start: int) -> bool:
    """Whether the exponent that begins at `start` has a word in it."""
    depth = 0
    for k in range(start, len(row) - 2):
        kind, text, _ = row[k]
        if kind == "WORD" and text not in PI_WORDS:
            return True
        depth += (kind == "OPEN") - (kind == "CLOSE")
        goes_on = row[k + 1].kind == "POWER" or (row[start].kind == "FRAC" and row[k + 1].text == "{")
        if depth <= 0 and kind in ENDS_OPERAND and not goes_on:
            break
    return False


def _pieces(word: str) -> list[str]:
    """The word cut into letters, each with its index; nothing if it cannot be cut so."""
    pieces = _PIECE.findall(name := tidy(word))
    return pieces if "".join(pieces) == name else []


def _akin(pieces: list[str]) -> bool:
    letters = {piece[0] for piece in pieces}
    return len(set(pieces)) == len(pieces) and any(letters <= alphabet for alphabet in _ALPHABETS)
