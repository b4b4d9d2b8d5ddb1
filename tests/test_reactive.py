"""The dependency graph on its own."""

from unittest import mock

import attrs
import pytest

from gpureduce._reactive import Reactive, derived, reactive


@reactive
class Fraction(Reactive):
    top: int
    bottom: int = attrs.field(converter=int)
    exact: bool = True

    def __attrs_post_init__(self):
        self._computed = []

    @derived
    def quotient(self):
        self._computed.append("quotient")
        return self.top // self.bottom

    @derived
    def text(self):
        self._computed.append("text")
        return str(self.quotient) if self.exact else "some"


def computed_by_reading(fraction):
    fraction._computed.clear()
    return fraction.text, fraction._computed


def test_values_are_computed_once_and_only_when_read():
    fraction = Fraction(6, "2")
    fraction.top = 8
    assert computed_by_reading(fraction) == ("4", ["text", "quotient"])
    assert computed_by_reading(fraction) == ("4", [])


def test_an_equal_value_stops_the_recomputation():
    fraction = Fraction(6, 2)
    computed_by_reading(fraction)
    fraction.top = 7
    assert computed_by_reading(fraction) == ("3", ["quotient"])


def test_an_input_that_is_no_longer_read_is_not_computed():
    fraction = Fraction(6, 2)
    computed_by_reading(fraction)
    fraction.bottom, fraction.exact = 0, False
    assert computed_by_reading(fraction) == ("some", ["text"])


def test_a_failure_is_raised_at_each_read_until_it_is_mended():
    fraction = Fraction(6, 2)
    computed_by_reading(fraction)
    fraction.bottom = 0
    for _ in range(2):
        with pytest.raises(ZeroDivisionError):
            computed_by_reading(fraction)
    fraction.bottom = 3
    assert fraction.text == "2"


def test_an_interrupted_recomputation_leaves_no_stale_value():
    fraction = Fraction(6, 2)
    computed_by_reading(fraction)
    fraction.top = 8
    interrupting = mock.patch("gpureduce._reactive._changed_cells", side_effect=KeyboardInterrupt)
    with interrupting, pytest.raises(KeyboardInterrupt):
        computed_by_reading(fraction)
    assert fraction.text == "4"
