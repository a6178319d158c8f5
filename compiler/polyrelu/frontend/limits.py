"""Limits on what is read, beside the runtime's limits on a problem. docs/input.md lists them for users."""

MAX_TEXT = 16_000_000  # characters in an expression, a file, or one line of points
MAX_TERMS = 1_000_000
MAX_SYMBOLS = 4_000_000  # numbers, names, signs and brackets
MAX_NESTING = 20_000  # twice what Horner's form needs at the highest degree
MAX_DIGITS = 2_000  # of a number as written, and the most that its decimal exponent may be
MAX_NAME = 200
MAX_SERIES = 1_000  # degree of a series that has to change basis
MAX_TITLE = 100  # lines of a points file in which its header must stand
# Of an ONNX graph. docs/networks.md lists these.
MAX_WEIGHTS = 1_000_000
MAX_OPERATIONS = 3_000_000  # constants, products and other elements, for one point
MAX_GRAPH_NODES = 20_000
MAX_ELEMENTS = 50_000_000  # in all the tensors that it computes, with a fixed batch's rows
