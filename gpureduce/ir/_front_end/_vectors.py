"""Products of vectors and matrices. A vector is a tuple, and a matrix a tuple of its rows."""

import functools
from collections.abc import Iterable

from gpureduce.ir._errors import Refusal
from gpureduce.ir._front_end._arithmetic import binary
from gpureduce.ir._front_end._builder import Builder
from gpureduce.ir._front_end._values import Group, Value, describe


def _shape(value: Value) -> tuple[int, ...]:
    if not isinstance(value, Group):
        return ()
    inner = set(map(_shape, value.items))
    if len(inner) != 1 or len(*inner) > 1:
        raise Refusal("Expected a vector, or a matrix whose rows have one length")
    return (len(value.items), *inner.pop())


def _rows(value: Value) -> tuple[Value, ...]:
    assert isinstance(value, Group)
    return value.items


def transposed(value: Value) -> Value:
    if len(_shape(value)) < 2:
        return value
    return Group(tuple(map(Group, zip(*map(_rows, _rows(value)), strict=True))))


def sum_of_products(builder: Builder, a: Iterable[Value], b: Iterable[Value]) -> Value:
    products = (binary(builder, "mul", x, y) for x, y in zip(a, b, strict=True))
    return functools.reduce(functools.partial(binary, builder, "add"), products)


def matmul(builder: Builder, a: Value, b: Value) -> Value:
    left, right = _shape(a), _shape(b)
    if not (left and right):
        raise Refusal("`@` takes vectors and matrices, not a number. Use *")
    if left[-1] != right[0]:
        raise Refusal(f"The shapes {left} and {right} do not fit a matrix product")
    if len(left) == 2:
        return Group(tuple(matmul(builder, row, b) for row in _rows(a)))
    if len(right) == 2:
        return Group(tuple(matmul(builder, a, column) for column in _rows(transposed(b))))
    return sum_of_products(builder, _rows(a), _rows(b))


def dot(builder: Builder, a: Value, b: Value) -> Value:
    """As `matmul`, but a number scales the other operand."""
    if isinstance(a, Group) and isinstance(b, Group):
        return matmul(builder, a, b)
    if isinstance(a, Group) or isinstance(b, Group):
        many, one = (a, b) if isinstance(a, Group) else (b, a)
        return Group(tuple(dot(builder, item, one) for item in _rows(many)))
    return binary(builder, "mul", a, b)


def cross(builder: Builder, a: Value, b: Value) -> Value:
    for each in a, b:
        if _shape(each) != (3,):
            raise Refusal(f"np.cross takes two vectors of three numbers, not {describe(each)}")

    def product(first: int, second: int) -> Value:
        return binary(builder, "mul", _rows(a)[first], _rows(b)[second])

    pairs = (1, 2), (2, 0), (0, 1)
    return Group(tuple(binary(builder, "sub", product(i, j), product(j, i)) for i, j in pairs))
