"""The three worked examples of docs/mathematics.md, built by the textbook strategy."""

import polyrelu

EXAMPLES = {
    "x^2 + 2*x*y + y^2": {"eta": 0.0025},
    "x1^2*x2*x3": {"eta": 0.001},
    "(x1 + x2 + x3)^2": {"eps": 0.09},
}

for text, tolerance in EXAMPLES.items():
    print(polyrelu.compile(text, strategy="textbook", **tolerance), end="\n\n")
