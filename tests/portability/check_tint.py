"""Every kind of shader passes Chrome's compiler, which checks uniformity where wgpu's does not."""

import json
import os
import re
import subprocess
from pathlib import Path
from unittest import mock

import pytest

from gpureduce.gpu import _device, _pipelines
from gpureduce.gpu._code import LIBRARY
from gpureduce.policy import _table
from tests.back_doors import as_adapter
from tests.portability.cases import CASES

POLICIES = [name for name, value in vars(_table).items() if isinstance(value, _table.Policy)]
# WebGPU's defaults, of the limits that shape a shader.
LIMITS = {
    "max-compute-workgroup-storage-size": 16384,
    "max-compute-invocations-per-workgroup": 256,
    "max-compute-workgroup-size-x": 256,
    "max-storage-buffers-per-shader-stage": 8,
    "max-uniform-buffers-per-shader-stage": 12,
}


def complaints(shaders):
    """Tint's, for a mapping from each shader's text to its name."""
    named = [{"name": name, "code": code} for code, name in shaders.items()]
    script = Path(__file__).with_name("tint.mjs")
    command = ["node", script, os.environ["DAWN_FOLDER"]]
    output = subprocess.check_output(command, input=json.dumps(named), text=True)
    return json.loads(output)


def gather_shaders(monkeypatch, features):
    """Runs the cases on a device that is given empty shaders, which saves compiling them."""
    device = _device.request_adapter().request_device_sync(
        required_features=features, required_limits=LIMITS
    )
    create, shaders = device.create_shader_module, {}

    def catch(*, code, **options):
        shaders.setdefault(code, name)
        entry_point = re.search(r"@compute[^{]*?fn (\w+)", code)[1]
        return create(code=f"@compute @workgroup_size(1) fn {entry_point}() {{}}", **options)

    monkeypatch.setattr(device, "create_shader_module", catch)
    monkeypatch.setattr(_device, "_default", device)
    # Or an old lavapipe would get some uniforms as storage, which no GPU does.
    monkeypatch.setattr(_pipelines, "is_cpu", lambda device: False)
    for name in CASES:
        CASES[name].run()
    return shaders


@pytest.mark.parametrize("policy", POLICIES)
def test_tint_takes_every_shader(monkeypatch, policy):
    with as_adapter(policy):
        shaders = gather_shaders(monkeypatch, []) | gather_shaders(monkeypatch, ["subgroup"])
    assert len(shaders) >= len(CASES)
    found = complaints(shaders)
    assert not found, "\n".join(found)


def test_the_cases_reach_every_kernel(monkeypatch):
    """A kernel that is named here needs a case."""
    spy = mock.patch.object(_pipelines, "shader_module", wraps=_pipelines.shader_module)
    with spy as shader_module:
        for policy in "DISCRETE", "INTEGRATED":
            with as_adapter(policy):
                gather_shaders(monkeypatch, [])
    reached = {call.args[1].root.display_name for call in shader_module.call_args_list}
    kernels = {each.display_name for each in LIBRARY.values() if "@compute" in each.text}
    # The marked tests run that of `check_op`.
    assert kernels - reached == {"gpureduce/kernels/testing/laws.wesl"}


def test_tint_refuses_a_divergent_barrier_and_too_many_threads():
    main = "@compute @workgroup_size(%d) fn main(@builtin(local_invocation_index) i: u32) { %s }"
    divergent, large = complaints(
        {main % (8, "if i == 0 { workgroupBarrier(); }"): "divergent", main % (512, ""): "large"}
    )
    assert "uniform control flow" in divergent
    assert "exceeds" in large
