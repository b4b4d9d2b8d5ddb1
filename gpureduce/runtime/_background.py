"""Uses a work in every frame without waiting for its shaders."""

from __future__ import annotations

from concurrent.futures import Future

from gpureduce._reactive import now
from gpureduce._slow_steps import WouldStall
from gpureduce.runtime._compiling import on_a_thread
from gpureduce.runtime._node import Node, chain_of, compile_nodes
from gpureduce.runtime._submission import Submission


class BackgroundCompiler:
    """Gives a work's submission if its shaders are ready, else compiles them on a thread."""

    def __init__(self, work: Node) -> None:
        self._work = work
        # The compile whose end has not been noticed yet, and the clock at its start.
        self._job: tuple[Future[None], int] | None = None
        self._last_failure = ""

    def ready_run(self, *, submits: bool) -> Submission | None:
        """None while the shaders compile. It raises the error of a compile that has failed."""
        if job := self._job:
            if not job[0].done():
                return None
            self._job = None
            self._raise_if_lasting(job[0].exception(), job[1])
        try:
            submission = self._work._use(submits=submits, waits=False)
        except WouldStall:
            chain, started = chain_of([self._work]), now()
            self._job = on_a_thread(lambda: compile_nodes(chain)), started
            return None
        self._last_failure = ""
        return submission

    def wait(self) -> None:
        """Waits for the compile. If that failed, it compiles again here, to raise a real error."""
        if job := self._job:
            has_failed, self._job = job[0].exception() is not None, None
            if has_failed and not getattr(self._work, "_destroyed", False):
                compile_nodes(chain_of([self._work]))

    def _raise_if_lasting(self, error: BaseException | None, started: int) -> None:
        """The thread may have looked between two changes, such as a new source and its new mask.

        So an error counts only if nothing has changed since the compile began, or if it recurs.
        """
        before, self._last_failure = self._last_failure, repr(error) if error else ""
        if error is not None and (started == now() or before == self._last_failure):
            raise error
