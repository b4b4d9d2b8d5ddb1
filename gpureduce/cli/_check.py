"""`gpureduce check`. It prints Markdown, for a bug report, and needs no optional library."""

from __future__ import annotations

import importlib.metadata
import platform
import time

from gpureduce.cli._cases import CASES, Case
from gpureduce.gpu._device import default_device

_LONGEST_ERROR = 300


def check_adapter() -> int:
    """Returns the exit status."""
    device = default_device()
    info = device.adapter.info
    print(f"- Adapter: {info['device']} ({info['adapter_type']}, {info['backend_type']})")
    print(f"- Driver: {info['description'] or 'unknown'}")
    print(f"- Features: {', '.join(sorted(device.features)) or 'none'}")
    print(f"- System: {platform.platform()}, Python {platform.python_version()}")
    print(f"- Versions: {', '.join(map(_version, ['gpureduce', 'wgpu', 'numpy']))}")

    width = max(map(len, CASES))
    print(f"\n| {'case':{width}} | seconds | result |\n|-{'-' * width}-|--------:|--------|")
    results = []
    for name, case in CASES.items():
        # The name comes first, in case the driver ends the process.
        print(f"| {name:{width}} | ", end="", flush=True)
        start = time.perf_counter()
        results.append(_result(case))
        print(f"{time.perf_counter() - start:7.2f} | {results[-1]:6} |")
    failed = len(results) - results.count("ok")
    print(f"\n{len(results) - failed} passed, {failed} failed")
    return 1 if failed else 0


def _version(package: str) -> str:
    try:
        return f"{package} {importlib.metadata.version(package)}"
    except importlib.metadata.PackageNotFoundError:
        return f"{package} unknown"


def _result(case: Case) -> str:
    try:
        fault = case.fault()
    except Exception as error:  # Whatever the driver does belongs in the report.
        message = " ".join(str(error).split())[:_LONGEST_ERROR].replace("|", "\\|")
        return f"ERROR: {type(error).__name__}: {message.encode('ascii', 'replace').decode()}"
    return f"WRONG: {fault}" if fault else "ok"
