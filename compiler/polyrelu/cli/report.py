"""polyrelu report"""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

from . import arguments as arg
from . import terminal, viewing


@arg.compiling
def command(
    source: viewing.FormulaOrModel,
    output: Annotated[Path | None, arg.output("the input file's name with .html, or polyrelu.html")] = None,
    only: viewing.Only = None,
    **options: Any,
) -> None:
    """Write one HTML page about a model. Given a formula, it also steps through the passes."""
    from ..inspections import write_report

    viewed = viewing.Viewed(source, only or (), options)
    path = output or Path(f"{viewed.path.stem if viewed.path else 'polyrelu'}.html")
    write_report(path, viewed.gather, viewed.path)
    terminal.tell(f"wrote {path}", path)
