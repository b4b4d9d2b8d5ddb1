"""Turns what a `for` statement runs over into a count that goes up in ones."""

import functools
from collections.abc import Callable

from attrs import evolve, frozen

from gpureduce.ir._front_end._arithmetic import binary, cast, compare, span_of
from gpureduce.ir._front_end._builder import Builder
from gpureduce.ir._front_end._spans import Span
from gpureduce.ir._front_end._values import (
    Kind,
    Literal,
    RangeValue,
    Value,
    assemble,
    constant,
    kinds_in,
)

_ZERO, _ONE = Literal(0), Literal(1)


@frozen
class Counter:
    """Runs from `start` up to `stop`. `item` gives the loop variable for each count."""

    start: Value
    stop: Value
    item: Callable[[Value], Value]

    @property
    def has_iterations(self) -> bool | None:
        """Whether the loop runs at all, or None if only the run can tell."""
        start, stop = constant(self.start), constant(self.stop)
        return None if start is None or stop is None else start < stop


def shape_between(builder: Builder, *ends: Value) -> Kind | Span:
    """The type of a Python integer that lies between the ends of a range."""
    shape = builder.common_shape(ends)
    if isinstance(shape, Span) and not builder.counts_in_64_bits(*ends):
        return evolve(shape, type_bits=0 if shape.adapts else -1)
    kind = builder.common_kind(*ends)
    return Kind.U32 if kind is Kind.MODULAR else kind


def counter_shape(builder: Builder, counter: Counter) -> Kind | Span:
    shape = shape_between(builder, counter.start, counter.stop)
    if shape not in (Kind.I32, Kind.I64):
        return shape
    # Counting up from a start that is not negative stays so, even if the stop is signed.
    return builder.common_kind(
        counter.start, least=Kind.COUNT if shape is Kind.I32 else Kind.LONG_COUNT
    )


def _short_of_stop(builder: Builder, count: Value) -> Value:
    """The count with a high bound of one less: in the loop's body it is below the stop."""
    if not (span := span_of(count)):
        return count
    span = span.between(span.low, max(span.high - 1, span.low))
    return assemble(span, iter([builder.read(count, span.kind)]))


def range_counter(builder: Builder, bounds: RangeValue) -> Counter:
    """With a step other than 1, iterations are counted first, as the last step could overflow."""
    start, stop, step = bounds.start, bounds.stop, bounds.step
    if constant(step) == 1:
        return Counter(start, stop, functools.partial(_short_of_stop, builder))

    shape = shape_between(builder, start, stop, step)
    (kind,) = kinds_in(shape)

    def unsigned(name: str, a: Value, b: Value) -> Value:
        return binary(builder, name, *(cast(builder, each, kind.unsigned) for each in (a, b)))

    def iterations(low: Value, high: Value, stride: Value) -> Value:
        last = unsigned("floordiv", unsigned("sub", unsigned("sub", high, low), _ONE), stride)
        tests = compare(builder, "lt", low, high), compare(builder, "ne", stride, _ZERO)
        return builder.select(binary(builder, "and_", *tests), unsigned("add", last, _ONE), _ZERO)

    def item(count: Value) -> Value:
        total = unsigned("add", start, unsigned("mul", count, step))
        return assemble(shape, iter([builder.read(total, kind)]))

    numbers = [n for n in map(constant, (start, stop, step)) if isinstance(n, int)]
    if len(numbers) == 3:
        first, end, stride = numbers
        return Counter(_ZERO, Literal(max(-((first - end) // stride), 0)), item)
    total = builder.choose(
        compare(builder, "lt", step, _ZERO),
        lambda: iterations(stop, start, unsigned("sub", _ZERO, step)),
        functools.partial(iterations, start, stop, step),
    )
    return Counter(_ZERO, total, item)
