"""Compiles kernels side by side, and without holding up an event loop."""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import wgpu

from gpureduce._slow_steps import before_slow_step
from gpureduce.gpu._code import library_module, link_kernel
from gpureduce.gpu._device import is_opengl
from gpureduce.gpu._loops import running_loop
from gpureduce.gpu._pipelines import Pipeline, PipelineCache
from gpureduce.runtime._recording import Kernel
from gpureduce.wesl._program import Program

_MOST_THREADS = 8
_SWITCH_SECONDS = 50e-6


def linked(kernel: Kernel) -> Program:
    if isinstance(kernel.root, str):
        return link_kernel(library_module(kernel.root), kernel.code, "main")
    return link_kernel(kernel.root, kernel.code)


def pipelines_of(
    device: wgpu.GPUDevice, wanted: Sequence[tuple[Kernel, PipelineCache]]
) -> list[Pipeline]:
    """Linking is Python, and stays on this thread. The driver's compiler runs on several."""
    jobs = [(cache, linked(kernel), kernel.options) for kernel, cache in wanted]
    new = {
        (cache, program.text, options): number
        for number, (cache, program, options) in enumerate(jobs)
        if not cache._has(device, program, options)
    }
    if new:
        before_slow_step()
    started: dict[int, Future[Pipeline]] = {}
    # OpenGL has one context, which threads would only wait for.
    if len(new) > 1 and not is_opengl(device):
        threads = ThreadPoolExecutor(_MOST_THREADS, "gpureduce compiler")
        # Once Python is exiting it starts no threads, and this thread compiles the rest.
        with contextlib.suppress(RuntimeError):
            for number in new.values():
                cache, program, options = jobs[number]
                started[number] = threads.submit(cache._pipeline, device, program, options)
        threads.shutdown(wait=False)
    compiled = {number: future.result() for number, future in started.items()}
    return [
        compiled.get(number) or cache._pipeline(device, program, options)
        for number, (cache, program, options) in enumerate(jobs)
    ]


class _QuickSwitching:
    """Shortens Python's switch interval while a thread of ours runs Python beside a loop.

    After each call into the driver, the loop's thread waits that long for the interpreter. At the
    usual 5 ms, the twenty calls of one frame would take 100 ms.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._usual = self._shortened = 0.0

    @contextlib.contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._usual = sys.getswitchinterval()
                sys.setswitchinterval(min(self._usual, _SWITCH_SECONDS))
                self._shortened = sys.getswitchinterval()
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                # An interval that the program has set meanwhile stays.
                if not self._users and sys.getswitchinterval() == self._shortened:
                    sys.setswitchinterval(self._usual)


_quick_switching = _QuickSwitching()


def on_a_thread(job: Callable[[], None]) -> Future[None]:
    """Starts `job` on a thread, which gives up the GIL as often as it can."""
    done: Future[None] = Future()
    # Entered before the new thread starts, or that could hold up this thread for the usual 5 ms.
    switching = contextlib.ExitStack()
    switching.enter_context(_quick_switching())

    def run() -> None:
        try:
            with switching:
                job()
        except BaseException as error:
            done.set_exception(error)
        else:
            done.set_result(None)

    threading.Thread(target=run, name="gpureduce prepare").start()
    return done


async def off_the_loop(job: Callable[[], None]) -> None:
    """Runs `job` on a thread, which finishes it even if the await is cancelled."""
    loop = running_loop()
    if loop is None or loop.new_event is None:
        job()
        return
    done, woken = on_a_thread(job), loop.new_event()
    done.add_done_callback(lambda _: loop.call_soon(woken.set))
    await woken.wait()
    done.result()
