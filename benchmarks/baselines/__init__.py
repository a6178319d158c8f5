"""The constructions that polyrelu's networks are compared with. They share no code with it."""

from .composed import composed
from .problem import TIERS, is_polynomial, tolerances
from .tuned import tuned


def baseline(case, tier):
    """The tier's tolerances, and the network that is built for them."""
    eps = tolerances(case, TIERS[tier])
    return eps, (tuned if is_polynomial(case) else composed)(case, eps)
