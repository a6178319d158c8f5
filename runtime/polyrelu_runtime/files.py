"""Writing files whole or not at all."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from .errors import InputError

PathLike = str | os.PathLike[str]


def is_stdout(path: PathLike) -> bool:
    return os.fspath(path) in ("-", "/dev/stdout")


@contextmanager
def replacing(path: PathLike, *inputs: PathLike | bytes | None) -> Iterator[BinaryIO]:
    """Open a draft beside `path`, which takes its place only if the block ends without an error.

    `path` may not be a file among `inputs`, and "-" is standard output.
    """
    target = Path(path)
    try:
        if is_stdout(target):
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        elif target.is_dir():
            raise InputError(f"cannot write {target}: it is a folder")
        elif target.exists() and not target.is_file():  # a device or a pipe cannot be replaced
            with target.open("wb") as stream:
                yield stream
        else:
            if target.exists():
                _require_replaceable(target, inputs)
            yield from _draft(target.resolve())
    except BrokenPipeError:
        raise
    except OSError as fault:
        raise InputError(f"cannot write {path}: {fault.strerror}") from fault


def _require_replaceable(target: Path, inputs: Iterable[PathLike | bytes | None]) -> None:
    paths = (path for path in inputs if isinstance(path, str | os.PathLike))
    if any(os.path.exists(path) and target.samefile(path) for path in paths):
        raise InputError(f"cannot write {target}: it is the input; choose another name")
    if not os.access(target, os.W_OK):
        raise InputError(f"cannot write {target}: the file is read-only")


def _draft(target: Path) -> Iterator[BinaryIO]:
    draft = target.with_name(f".{target.name[:100]}.{os.getpid()}.part")
    stream = draft.open("wb")
    try:
        with stream:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            yield stream
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
