"""An export's files appear together, or not at all."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from polyrelu_runtime.file.container import ModelSource
from polyrelu_runtime.files import replacing, together


def write(files: Mapping[Path, bytes | None], *inputs: ModelSource | None) -> list[Path]:
    """A file that is given as None is removed."""
    with together() as drafts:
        for path, data in files.items():
            if data is None:
                drafts.enter_context(_removing(path))
            else:
                with replacing(path, *inputs) as stream:
                    stream.write(data)
    return list(files)


@contextmanager
def _removing(path: Path) -> Iterator[None]:
    yield
    path.unlink(missing_ok=True)
