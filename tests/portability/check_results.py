"""Every kind of shader gives NumPy's answer."""

import pytest

from tests.portability.cases import CASES
from tests.support import need_features


@pytest.mark.parametrize("name", CASES)
def test_the_result_is_numpy_s(device, name):
    need_features(device, *CASES[name].features)
    assert CASES[name].fault() is None
