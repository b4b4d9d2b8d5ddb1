"""Every kind of shader gives NumPy's answer."""

import pytest

from tests.portability.cases import CASES


@pytest.mark.parametrize("name", CASES)
def test_the_result_is_numpy_s(name):
    assert CASES[name].fault() is None
