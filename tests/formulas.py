"""Problems from Python's own syntax, so that the checker's tests do not lean on the front end."""

import ast
from fractions import Fraction

from polyrelu_runtime.function.formula import Builder
from polyrelu_runtime.function.problem import Problem


def problem(text, **box):
    build, names = Builder(), list(box)

    def node(tree):
        match tree:
            case ast.Constant():
                return build.const(Fraction(ast.get_source_segment(text, tree)))
            case ast.Name(name):
                return build.pi() if name == "pi" else build.input(names.index(name))
            case ast.UnaryOp(_, operand):
                return build.scale(node(operand), -1)
            case ast.Call(function, operands):
                return build.call(function.id, *map(node, operands))
            case ast.BinOp(left, ast.Pow(), ast.Constant(int(exponent))):
                return build.power(node(left), exponent)
        a, b = node(tree.left), node(tree.right)
        match tree.op:
            case ast.Pow():
                return build.call("pow", a, b)
            case ast.Mult() | ast.Div():
                return build.mul(a, build.call("inverse", b) if isinstance(tree.op, ast.Div) else b)
        return build.add([a, build.scale(b, -1 if isinstance(tree.op, ast.Sub) else 1)])

    sides = tuple((Fraction(lo), Fraction(hi)) for lo, hi in box.values())
    return Problem(tuple(names), sides, ("f",), build.finish([node(ast.parse(text, mode="eval").body)]))
