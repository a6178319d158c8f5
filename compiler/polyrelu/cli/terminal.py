"""What commands tell the user, beside their output."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from polyrelu_runtime.files import is_stdout


def tell(text: str, output: Path) -> None:
    """Prints a message about `output`, on standard error if it would otherwise run into it."""
    # In one write: a second would fail the command after a reader such as `head` had left.
    print(f"{text}\n", end="", file=sys.stderr if is_stdout(output) else sys.stdout, flush=True)


@contextmanager
def progress() -> Iterator[Callable[[str, int | None], None]]:
    """On a terminal, a line that shows what the compiler is doing and the best size so far."""
    if not sys.stderr.isatty():
        yield lambda *_: None
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("reading") as status:
        yield lambda doing, size: status.update(
            Text(doing + (f"; best so far {size:,} nonzeros" if size else ""))
        )
