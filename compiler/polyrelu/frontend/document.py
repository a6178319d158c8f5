"""Text from a string, a file or standard input, and errors that point into it."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from polyrelu_runtime.errors import InputError

from .limits import MAX_TEXT

_LOOKALIKES = {
    "-": "−–—‐‑‒﹣",
    "*": "×·⋅∙∗•✕⨯\u2062",
    "/": "÷∕⁄",
    "^": "ˆ",
    "|": "∣",
    "Δ": "∆",
    " ": "\t\u200b\u200e\u200f\u2060\u2061\ufeff",
}
_PLAIN = {sign: plain for plain, signs in _LOOKALIKES.items() for sign in signs}


def plain(text: str) -> str:
    """Put ordinary characters for their typographic twins. Raised and lowered ones keep their meaning."""

    def twin(char: str) -> str:
        if char in _PLAIN or unicodedata.decomposition(char).startswith(("<super>", "<sub>")):
            return _PLAIN.get(char, char)
        folded = unicodedata.normalize("NFKC", char)
        return folded if len(folded) == 1 else char

    return unicodedata.normalize("NFC", text).translate({ord(char): twin(char) for char in set(text)})


def brief(value: object) -> str:
    """A value as a message quotes it."""
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:40]}…{text[-15:]}"


class Document:
    """Text in ordinary characters, with a label that says where it came from."""

    def __init__(self, text: str, label: str = "") -> None:
        check_length(text, label or "the text")
        self.written = unicodedata.normalize("NFC", "\n".join(text.splitlines()))
        self.text = plain(self.written)  # character for character
        self.label = label

    def error(self, at: int, message: str) -> InputError:
        """An error that gives the column of position `at`, and shows it."""
        before, after = self.text[:at].rpartition("\n")[2], self.text[at : at + 40].partition("\n")[0]
        line = self.text.count("\n", 0, at) + 1
        place = [self.label, f"line {line}" if "\n" in self.text else "", f"column {len(before) + 1}"]
        shown = "".join(char if char.isprintable() else "?" for char in before[-40:] + after)
        pointer = " " * len(before[-40:]) + "^"
        return InputError(f"{', '.join(filter(None, place))}: {message}\n  {shown}\n  {pointer}")


def check_length(text: str, label: str) -> None:
    if len(text) > MAX_TEXT:
        raise InputError(f"{label} passes the limit of {MAX_TEXT:,} characters")


def label_of(path: Path | None) -> str:
    return "standard input" if path is None else str(path)


@contextmanager
def opened(path: Path | None) -> Iterator[TextIO]:
    """A file, or standard input for None, as text. A fault in reading it becomes an InputError."""
    try:
        with open(path or 0, encoding="utf-8-sig", closefd=path is not None) as stream:
            yield stream
    except UnicodeDecodeError as fault:
        raise InputError("the text is not UTF-8; save it as UTF-8") from fault
    except OSError as fault:
        raise InputError(f"cannot read the file: {fault.strerror}") from fault


def read_text(path: Path | None) -> str:
    with opened(path) as stream:
        text = stream.read(MAX_TEXT + 1)
    check_length(text, "the text")
    return text
