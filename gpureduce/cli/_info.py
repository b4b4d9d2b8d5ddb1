"""`gpureduce info`, which lists the adapters and the path that a reduction takes on each."""

from __future__ import annotations

from typing import Any

import numpy as np
import wgpu

from gpureduce import ops
from gpureduce.algorithms._fold import Request, fold_of
from gpureduce.algorithms.reduce._launch import choose_launch
from gpureduce.cli._output import new_console, print_json, print_line
from gpureduce.gpu._device import most_threads, request_adapter, request_device
from gpureduce.inputs._array import array_signature
from gpureduce.inputs._input import Input
from gpureduce.inputs._selection import Choices, select
from gpureduce.policy import _table

_KINDS = {"DiscreteGPU": "discrete GPU", "IntegratedGPU": "integrated GPU", "CPU": "CPU"}


def show_adapters(*, as_json: bool) -> None:
    default = dict(request_adapter().info)
    adapters = list(wgpu.gpu.enumerate_adapters_sync())
    # Two cards of one model look alike, and then the first is the one that is chosen.
    chosen = next((adapter for adapter in adapters if dict(adapter.info) == default), None)
    reports = [_report(adapter, adapter is chosen) for adapter in adapters]
    console = new_console()
    if as_json:
        print_json(console, reports)
        return
    for place, report in enumerate(reports):
        if place:
            console.line()
        mark = " (default)" if report.pop("default") else ""
        print_line(console, report.pop("name") + mark, "bold")
        for key, value in report.items():
            shown = ("no", "yes")[value] if isinstance(value, bool) else value
            print_line(console, f"  {key.replace('_', ' '):<18}{shown}")


def _report(adapter: wgpu.GPUAdapter, is_default: bool) -> dict[str, Any]:
    info = adapter.info
    report = {
        "name": info["device"],
        "default": is_default,
        "kind": _KINDS.get(info["adapter_type"], info["adapter_type"]),
        "backend": info["backend_type"],
        "driver": info["description"],
    }
    try:
        device = request_device(adapter)
    except (wgpu.GPUError, RuntimeError) as error:
        return report | {"path": f"none, since it gives no device: {error}"}
    return report | {
        "path": _path(device),
        "float64": "shader-f64" in device.features,
        "int64": "shader-int64" in device.features,
        "timestamps": "timestamp-query" in device.features,
        "workgroup_threads": most_threads(device),
        "binding_MiB": round(device.limits["max-storage-buffer-binding-size"] / 2**20),
    }


def _path(device: wgpu.GPUDevice) -> str:
    """What the reducers themselves choose for the maximum of a large float32 buffer."""
    numbers = Input(array_signature(device, np.dtype(np.float32), 1, True), ())
    form = select(device, [numbers], Choices()).signature
    fold = fold_of(device, ops.max, form.element, 1)
    launch = choose_launch(device, _table.policy_of(device), form, fold, Request())
    dispatches = "one dispatch" if launch.collects else "a dispatch for each layer"
    means = "subgroups" if "SUBGROUPS" in launch.kernels[0].code.conditions else "workgroup memory"
    return f"{dispatches}, {launch.tiling.threads} threads folding through {means}"
