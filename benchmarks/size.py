"""Compile the benchmark cases with the `polyrelu` command, and print the size tables.

    python benchmarks/size.py                   every polynomial at both tiers
    python benchmarks/size.py --formulas        every other formula
    python benchmarks/size.py --half-depth      at half of the baseline's depth
    python benchmarks/size.py -O0 lorenz utci   some cases, at another effort

Each model is verified from its file, and its worst error is hunted and measured exactly.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean

from baselines import TIERS, baseline
from hunt import worst_errors

from polyrelu_runtime import verify
from polyrelu_runtime.file import modelfile

HERE = Path(__file__).parent
POLYNOMIALS, FORMULAS = ({p.stem: p for p in sorted(HERE.glob(f"{f}/*.json"))} for f in ("cases", "formulas"))


def case(name):
    return json.loads((POLYNOMIALS | FORMULAS)[name].read_text(encoding="utf-8"))


def cpu_seconds():
    """Of the commands that have ended."""
    return os.times().children_user + os.times().children_system


def measure(name, tier, effort, half_depth):
    eps, network = baseline(case(name), tier)
    peer = network.figures()
    flags = ["--max-depth", str((peer["depth"] + 1) // 2)] * half_depth
    with tempfile.TemporaryDirectory() as folder:
        source, model = Path(folder, "problem.json"), Path(folder, "model.onnx")
        source.write_text(json.dumps(case(name) | {"eps": eps}))
        command = [
            sys.executable,
            "-m",
            "polyrelu",
            "compile",
            source,
            "-o",
            model,
            "--json",
            f"-O{effort}",
            *flags,
        ]
        start = cpu_seconds()
        row = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
        seconds = cpu_seconds() - start
        bounds, errors = verify(model).statement.bound, worst_errors(modelfile.read(model))
    used = max(float(error) / bound for error, bound in zip(errors, bounds, strict=True))
    if used > 1:
        sys.exit(f"{name}, {tier}: found an error of {used:.3g} times the bound")
    return row | {"seconds": seconds, "ratio": peer["size"] / row["size"], "baseline": peer["size"]}


def table(header, rows):
    lines = [header, ["---", *["---:"] * (len(header) - 1)], *rows]
    print("\n".join(f"| {' | '.join(map(str, line))} |" for line in lines), end="\n\n")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="*", metavar="CASE")
    parser.add_argument("--tier", choices=TIERS)
    parser.add_argument("-O", dest="effort", type=int, default=1)
    parser.add_argument("--half-depth", action="store_true")
    parser.add_argument("--formulas", action="store_true")
    args = parser.parse_args()
    names = args.cases or (FORMULAS if args.formulas else POLYNOMIALS)
    tiers, lines, groups = [args.tier] if args.tier else TIERS, [], defaultdict(list)
    for name in sorted(names, key=lambda name: case(name)["family"]):
        rows = [measure(name, tier, args.effort, args.half_depth) for tier in tiers]
        cell = "{baseline:,} | {size:,}{mark} | {ratio:.2f} | {depth} | {seconds:.1f}"
        lines.append([name, *(cell.format(**row, mark="†" * (row["dtype"] == "float64")) for row in rows)])
        print(*lines[-1], file=sys.stderr)
        for group in (case(name)["family"], "all"):
            groups[group].append(rows)

    def means(rows):
        ratio, seconds = (geometric_mean(row[key] for row in rows) for key in ("ratio", "seconds"))
        ratios = [row["ratio"] for row in rows]
        singles = sum(row["dtype"] == "float32" for row in rows)
        return f"{ratio:.2f} | {min(ratios):.2f} to {max(ratios):.2f} | {singles} | {seconds:.1f}"

    columns = [f"{tier}: {column}" for tier in tiers for column in ("ratio", "range", "float32", "seconds")]
    families = sorted(groups, key=lambda group: group == "all")
    table(
        ["Family", "Cases", *columns],
        [[g, len(groups[g]), *map(means, zip(*groups[g], strict=True))] for g in families],
    )
    columns = [
        heading
        for tier in tiers
        for heading in (f"{tier}: baseline", "polyrelu", "ratio", "depth", "seconds")
    ]
    table(["Case", *columns], lines)


if __name__ == "__main__":
    main()
