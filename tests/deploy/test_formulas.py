"""`check` and the hunt judge a network against any formula."""

import math

import numpy as np
import pytest
from hunt import worst_errors
from proof.support import handmade

from polyrelu_runtime import CheckError, check
from polyrelu_runtime.file.modelfile import read

IDENTITY = [([[1.0]], [0.0])]
# On [0, 1], with the largest distance from x.
GAPS = {
    "sin(x)": 1 - math.sin(1),
    "sqrt(x)": 0.25,
    "sqrt(1 - x^2)": 1,
    "exp(1)": math.e,
    "erf(0) + |x|^1.5": 4 / 27,
}


@pytest.mark.parametrize(("text", "gap"), GAPS.items())
def test_the_largest_error_is_found(text, gap):
    true, false = (handmade(text, IDENTITY, bound=share * gap).to_bytes() for share in (1.001, 0.999))
    found = [*check(true, np.copy).error, *worst_errors(read(true))]
    assert all(0.9999 * gap < error <= gap * (1 + 1e-15) for error in found)
    with pytest.raises(CheckError, match="The weights themselves break it"):
        check(false, np.copy)
