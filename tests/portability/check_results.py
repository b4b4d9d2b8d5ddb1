"""Every kind of shader gives NumPy's answer."""

import pytest

from tests.portability.cases import CASES
from tests.support import backend_of


@pytest.mark.parametrize("name", CASES)
def test_the_result_is_numpy_s(device, name):
    if name == "float64 stats" and backend_of(device) == "D3D12":
        pytest.skip("FXC takes minutes over statistics of float64 without the feature")
    assert CASES[name].fault() is None
