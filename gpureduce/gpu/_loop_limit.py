"""Notices when a driver cuts a shader's loops short.

Some releases of llvmpipe, which lavapipe is built on, give a thread 65,535 iterations for all its
loops together. After that every loop runs once, and nothing is reported. So a shader with loops of
the user's ends in a loop of two iterations, and raises its device's *alarm* if that is cut short.
"""

from __future__ import annotations

import re

import wgpu

from gpureduce._errors import DeviceError
from gpureduce.gpu._device import kept_on
from gpureduce.wesl._program import Program
from gpureduce.wesl._variants import Edit

ALARM = "gpureduce_loop_alarm"

_LOOP = re.compile(r"\b(?:loop\s*\{|for\s*\(|while\b)")
_RETURN = re.compile(r"\breturn\s*;")
_COMMENT = re.compile(r"//.*|/\*[\s\S]*?\*/")
# The buffer has two words. Its length is a bound that no compiler can know.
_CHECK = """
@group(0) @binding({number}) var<storage, read_write> {alarm}: array<atomic<u32>>;
fn {alarm}_check() {{
    var done = 0u;
    while done < arrayLength(&{alarm}) {{ done += 1u; }}
    if done < 2u {{ atomicAdd(&{alarm}[0], 1u); }}
}}"""


def limits_loops(device: wgpu.GPUDevice) -> bool:
    return "llvmpipe" in device.adapter.info["device"]


def has_open_loops(program: Program, *, in_arithmetic: bool = True) -> bool:
    """Whether a program has loops of the user's. The library's kernels keep to the limit.

    With `in_arithmetic`, the loops that compute a user's `%` and `**` count too.
    """
    for linked in program.declarations:
        file = linked.symbol.module.display_name
        is_users = not file.startswith("gpureduce/kernels/")
        is_open = is_users or (in_arithmetic and "/kernels/ir/" in file)
        if is_open and _LOOP.search(_COMMENT.sub("", linked.text())):
            return True
    return False


class Alarm:
    """`buffer` counts the threads that were cut short. `reported` is the last count raised."""

    def __init__(self, device: wgpu.GPUDevice) -> None:
        self.buffer = device.create_buffer(label="loop alarm", size=8, usage="STORAGE|COPY_SRC")
        self.reported = 0

    def check(self, count: int, reported_before: int) -> None:
        """Raises if more threads were cut short than was known when the readback began."""
        if count != reported_before:
            self.reported = count
            raise DeviceError(
                "this CPU driver stops a thread's loops after 65,535 iterations in all, and a "
                "function, operator or kernel on this device went past that, so its result is "
                "wrong. Shorten its loops, spread them over more threads, or use a GPU or Mesa 26"
            )


def _alarms(device: wgpu.GPUDevice) -> list[Alarm]:
    return []


def alarm_of(device: wgpu.GPUDevice) -> Alarm | None:
    """None until a shader has needed the alarm, so that other readbacks do not pay for it."""
    alarms = kept_on(device, _alarms)
    return alarms[0] if alarms else None


def alarm_buffer(device: wgpu.GPUDevice) -> wgpu.GPUBuffer:
    alarms = kept_on(device, _alarms)
    if not alarms:
        alarms.append(Alarm(device))
    return alarms[0].buffer


def with_loop_alarm(
    device: wgpu.GPUDevice, program: Program, entry_point: str, number: int
) -> Program | None:
    """The program with the alarm's buffer as binding `number`, or None if it needs no alarm."""
    main = program.root.declared(entry_point)
    if not (main and limits_loops(device) and has_open_loops(program)):
        return None
    text, start, end = main.module.variant.text, main.item.start, main.item.end
    call = f"{ALARM}_check();"
    returns = _RETURN.finditer(text, start, end)
    edits = [Edit(*each.span(), f"{{ {call} return; }}") for each in returns]
    edits.append(Edit(end - 1, end, call + "}" + _CHECK.format(number=number, alarm=ALARM)))
    return program.rewritten({main: edits})
