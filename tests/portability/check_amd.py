"""Every kind of shader passes AMD's compiler. The device computes nothing."""

import os
import re

import pytest

from gpureduce.gpu._pipelines import shared_cache
from gpureduce.policy._table import DISCRETE, INTEGRATED, policy_of
from tests.portability.cases import CASES


def test_the_chip_gets_the_policy_of_its_kind(device):
    chip = os.environ["AMDGPU_GPU_ID"]
    assert chip.upper() in device.adapter.summary
    assert policy_of(device) is {"renoir": INTEGRATED, "navi21": DISCRETE}[chip]


@pytest.mark.parametrize("name", CASES)
def test_it_compiles_with_no_vector_spills(device, capfd, monkeypatch, name):
    # The driver prints a name and its number apart, so two threads would mix up their reports.
    monkeypatch.setattr("gpureduce.runtime._compiling._MOST_THREADS", 1)
    shared_cache(device).clear()
    CASES[name].run()
    # With RADV_DEBUG=shaderstats, the driver prints this for each shader.
    spills = re.findall(r"Spilled VGPRs: (\d+)", "".join(capfd.readouterr()))
    assert set(spills) == {"0"}
