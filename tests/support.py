"""What tests in several folders share."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
CASES = ROOT / "benchmarks" / "cases"


def python(*arguments, status=0, **settings):
    """Runs Python in a process of its own, which must end with this status."""
    settings = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "timeout": 120} | settings
    done = subprocess.run([sys.executable, *map(str, arguments)], **settings)
    assert done.returncode == status, (done.stdout, done.stderr)
    return done
