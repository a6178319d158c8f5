"""Exports to plain arrays say what the model says, and a failed export changes nothing."""

import numpy as np
import pytest

from polyrelu.backend.frameworks import to_torch
from polyrelu_runtime import check
from polyrelu_runtime.file.modelfile import read


def test_npz_holds_the_network_and_the_statement(motzkin, command, tmp_path):
    path = motzkin(layout="packed", batch=100, clamp=True)
    assert command("export", path, "--to", "npz", "-o", tmp_path / "weights")[0] == 0
    data = dict(np.load(tmp_path / "weights", allow_pickle=False))
    assert (data["variables"].tolist(), data["box"].tolist()) == (["x", "y"], [[-2, 2], [-2, 2]])

    def run(h):
        for k in range(sum(name.startswith("weight") for name in data)):
            h = (np.maximum(h, 0) if k else h) @ data[f"weight_{k}"].T + data[f"bias_{k}"]
        return h

    assert check(path, run).error[0] <= data["bound"][0]


def test_a_failed_export_changes_no_file(motzkin, command, tmp_path):
    model, old = tmp_path / "m.onnx", tmp_path / "old"
    model.write_bytes(motzkin().read_bytes())
    old.write_text("old")
    (tmp_path / "old.ranges.json").mkdir()
    for arguments, message in (
        (["--to", "omlt", "-o", old], "is a folder"),
        (["--to", "omlt", "-o", model], "it is the input"),
        (["--to", "vnnlib", "--claim", "g > 0", "-o", old], "g is not a declared variable (f, x, y)"),
        (["--to", "vnnlib", "--vnnlib-version", "3", "-o", old], "1.0 or 2.0"),
        (["--to", "vnnlib", "--refute", "-o", old], "no claim"),
        (["--to", "vnnlib", "-o", model], "a network's name"),
        (["--to", "vnnlib", "--domain", "x=0:3", "-o", old], "the model's box allows [-2.0, 2.0]"),
        (["--to", "vnnlib", "--domain", "z=0:1", "-o", old], "the variables are x, y"),
        (["--to", "vnnlib", "--domain", "x=0:1", "-o", "-"], "two files cannot go to standard output"),
        (["--to", "omlt", "--domain", "x=0:1", "-o", old], "belong to --to vnnlib"),
        (["--to", "npz", "--claim", "f > 0", "-o", old], "belong to --to vnnlib"),
    ):
        status, text = command("export", model, *arguments)
        assert status == 2
        assert message in text
    assert (old.read_text(), model.read_bytes()) == ("old", motzkin().read_bytes())
    assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.ecosystem
@pytest.mark.parametrize("options", [{}, {"eps": 1e-7, "dtype": "float64"}])
def test_torch_keeps_the_bound(motzkin, options):
    import torch

    module = to_torch(read(motzkin(**options)).network)
    assert isinstance(module, torch.nn.Sequential)
    report = check(motzkin(**options), lambda x: module(torch.from_numpy(x)))
    assert report.error <= report.statement.bound
