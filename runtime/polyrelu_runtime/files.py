"""Writing files whole or not at all."""

from __future__ import annotations

import errno
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

from .errors import InputError

PathLike = str | os.PathLike[str]

_drafts: ContextVar[ExitStack | None] = ContextVar("drafts", default=None)


def is_stdout(path: PathLike) -> bool:
    return os.fspath(path) in ("-", "/dev/stdout")


@contextmanager
def replacing(path: PathLike, *inputs: PathLike | bytes | None) -> Iterator[BinaryIO]:
    """Open a stream whose bytes take the place of `path` only if the block ends without an error.

    `path` may not be a file among `inputs`, and "-" is standard output.
    """
    target = Path(path)
    with _writing(path):
        if is_stdout(target):
            if sys.stdout is None:
                raise OSError(errno.EBADF, "standard output is closed")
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
            target = target.resolve()
            # The block may be long. Its file has no name, so even a process that is killed leaves nothing.
            with TemporaryFile(dir=target.parent) as content, together() as drafts:
                yield content
                drafts.enter_context(_draft(content, target))


@contextmanager
def together() -> Iterator[ExitStack]:
    """Hold back every `replacing` in this block, until the outermost such block ends without an error."""
    with ExitStack() as own:
        drafts = _drafts.get() or own
        token = _drafts.set(drafts)
        try:
            yield drafts
        finally:
            _drafts.reset(token)


@contextmanager
def _writing(path: PathLike) -> Iterator[None]:
    try:
        yield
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


@contextmanager
def _draft(content: BinaryIO, target: Path) -> Iterator[None]:
    """Copy `content` to a file beside `target` on entry, and rename that to `target` on a clean exit."""
    draft = target.with_name(f".polyrelu-{os.urandom(8).hex()}.part")  # no other thread or host has it
    try:
        with draft.open("xb") as stream:
            if target.exists():
                shutil.copymode(target, draft)
            content.seek(0)
            shutil.copyfileobj(content, stream)
            stream.flush()
            os.fsync(stream.fileno())  # or a crash could leave the new name on an empty file
        yield
        with _writing(target):
            draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
