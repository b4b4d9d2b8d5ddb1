"""The stand-in has the width of subgroup that it is meant to have."""

import os

import pytest

from gpureduce.testing import run_compute


@pytest.mark.subgroups
def test_subgroups_have_the_width_that_was_asked_for():
    source = """@buffer var<storage, read_write> lanes: u32;
        @compute @workgroup_size(64) fn main() { lanes = subgroupAdd(1u); }"""
    assert run_compute(source)["lanes"] == int(os.environ["LANES"])
