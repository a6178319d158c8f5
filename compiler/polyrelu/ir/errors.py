"""How a pass gives up."""


class CandidateError(Exception):
    """A candidate cannot be taken any further. The message says why."""
