"""Every kind of shader passes AMD's compiler. The device computes nothing."""

import re

import pytest

from gpureduce.gpu._pipelines import shared_cache
from tests.portability.cases import CASES


@pytest.mark.parametrize("name", CASES)
def test_it_compiles_with_no_vector_spills(device, capfd, name):
    assert "RADV" in device.adapter.summary
    shared_cache(device).clear()
    CASES[name].run()
    # With RADV_DEBUG=shaderstats, the driver prints this for each shader.
    spills = re.findall(r"Spilled VGPRs: (\d+)", "".join(capfd.readouterr()))
    assert set(spills) == {"0"}
