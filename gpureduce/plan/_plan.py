"""A script of GPU work, timers and text: recorded once, executed many times."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import attrs
import numpy as np
import wgpu
from numpy.typing import DTypeLike

from gpureduce._advice import advising
from gpureduce._checks import instance_of, integer
from gpureduce._errors import ArgumentError, ArgumentTypeError, ReduceError
from gpureduce.algorithms._kernel import Call
from gpureduce.api._asarray import asarray
from gpureduce.api._kernel import BoundKernel, PythonKernel, written_host_arrays
from gpureduce.api._work import Work
from gpureduce.gpu._device import chosen_device
from gpureduce.gpu._guards import Resource
from gpureduce.gpu._pipelines import PipelineCache, shared_cache
from gpureduce.gpu._readback import Staging
from gpureduce.ir._capture import capture
from gpureduce.ir._grid import Size
from gpureduce.plan._batch import guard_of
from gpureduce.plan._copies import CopyBuffer, copy_between, copy_step, write_step
from gpureduce.plan._execution import Event, Execution, PlanResult, Step
from gpureduce.plan._host_steps import NO_TIC, Display, Emit, LoopStep, ReadTimer, StartTimer, Until
from gpureduce.plan._kernel_step import kernel_steps, record_python_kernel
from gpureduce.plan._readouts import Readout
from gpureduce.plan._text import displayed, formatted
from gpureduce.plan._values import LoopVariable, Tic, Timer, Value, sample_of, variables_in
from gpureduce.plan._wgsl_call import WgslKernel
from gpureduce.plan._work_steps import Following, RunParts, check_same_device
from gpureduce.runtime._array import Array
from gpureduce.runtime._captures import arrays_in
from gpureduce.runtime._node import Node, chain_of
from gpureduce.runtime._sequence import Sequence

OnOutput = Callable[[str], object]

_text = instance_of(str, "a string")


class Plan:
    """A script of GPU work, timers and printed text, which you record once and execute many times.

    Each method adds a step. Nothing runs until `execute` or `execute_sync`, and the plan waits for
    the GPU only where a step needs a value on the host.

    Args:
        device: The device to run on. The default is `gr.default_device()`.
        on_output: A function that gets each piece of text as it is printed, with its newline. An
            exception that it raises ends the plan and reaches the caller.
        pipeline_cache: Where to keep compiled pipelines. The default is the device's shared cache.

    Examples:
        >>> data = gr.asarray(np.zeros(3, np.float32))
        >>> plan = gr.Plan()
        >>> plan.write(data, [3, 1, 4])
        >>> plan.emit("the sum is %g", gr.ReduceBuffer(data, ops.sum))
        >>> plan.execute_sync().output
        'the sum is 8\\n'
    """

    @advising
    def __init__(
        self,
        device: wgpu.GPUDevice | None = None,
        *,
        on_output: OnOutput | None = None,
        pipeline_cache: PipelineCache | None = None,
    ) -> None:
        self.device = device = chosen_device(device)
        self.on_output = _checked_callback(on_output)
        cache = shared_cache(device) if pipeline_cache is None else pipeline_cache
        self._cache = instance_of(PipelineCache, "a PipelineCache")(cache, "pipeline_cache")
        # The plan's steps, then those of each loop that is still open.
        self._bodies: list[list[Step]] = [[]]
        # For each of those lists of steps, the works that it runs.
        self._ran: list[set[Node]] = [set()]
        # The loop variables, tics, timers and works that later steps can refer to.
        self._in_reach: set[object] = set()

    # Work

    def run(self, *parts: Any, uses: Iterable[Resource] = ()) -> None:
        """Adds a run of works, after the works that they read.

        Args:
            *parts: Works, sequences, or any objects that have `commands(encoder)` or
                `dispatches(compute_pass)`. Each execution sees their current properties.
            uses: The buffers and textures that your own objects bind. The plan checks before each
                submit that none was destroyed.
        """
        resources = [uses] if isinstance(uses, wgpu.GPUBuffer | wgpu.GPUTexture) else list(uses)
        flat = tuple(Sequence(*parts)._parts)
        for part in flat:
            if isinstance(part, BoundKernel):
                check_same_device(part, self.device)
        self._add(RunParts(flat, self.device, guard_of(self.device, resources)))
        ran = chain_of(part for part in flat if isinstance(part, Node))
        self._in_reach.update(ran)
        self._ran[-1].update(ran)

    def kernel(
        self,
        kernel: PythonKernel | str,
        /,
        *args: Any,
        threads: Size | None = None,
        workgroups: Size | None = None,
        copy_back: Any = None,
        entry_point: str | None = None,
        **named: Any,
    ) -> None:
        """Compiles a kernel, and adds a dispatch of it.

        Args:
            kernel: A `@gr.kernel` function, or WGSL or WESL text that binds everything in group 0.
            *args: The function's arguments, or one for each binding in the order of their numbers.
                A number may be a loop variable or a timer. A uniform takes a buffer or its
                contents: a number, a tuple of all its numbers, or a dict of a struct's members.
            threads: A count, `(x, y)` or `(x, y, z)`. For WGSL it is rounded up to whole
                workgroups, so the shader must check its bounds.
            workgroups: For WGSL, the number of workgroups in place of `threads`.
            copy_back: `(written, original)` copies one buffer to the other afterwards. True lets
                one buffer be both the input and the output. The kernel then reads the old values.
            entry_point: The function to run, if the WGSL has several.
            **named: For WGSL, arguments by the names of their variables.
        """
        self._check_reach([args, named])
        args = _with_outputs(args)
        captured: tuple[Array, ...] = ()
        if isinstance(kernel, str):
            shader = WgslKernel(self.device, kernel, entry_point)
            record = partial(shader.record, shader.workgroups(threads, workgroups))
            args = tuple(_with_outputs(shader.in_order(args, named)))
        elif not isinstance(kernel, PythonKernel):
            raise ArgumentTypeError(f"kernel takes a @gr.kernel function or WGSL, not {kernel!r}")
        elif named or workgroups is not None or entry_point is not None:
            raise ArgumentTypeError("a @gr.kernel takes its arguments in order, and threads=")
        else:
            sample = kernel._call(sample_of(args), threads, self.device)
            if written := written_host_arrays(sample, sample_of(args)):
                raise ArgumentTypeError(
                    f"the kernel writes to `{next(iter(written))}`, "
                    "so a plan needs a GPUBuffer for it"
                )
            uploaded = zip(args, sample.arguments.values(), strict=True)
            args = tuple(
                array if isinstance(each, np.ndarray) else each for each, array in uploaded
            )
            record, captured = partial(record_python_kernel, sample), arrays_in(sample.function)
        build = partial(kernel_steps, self.device, self._cache, record, args, copy_back)
        self._add_following([*captured, *(each for each in args if isinstance(each, Array))], build)

    def _add_following(self, arrays: list[Array], build: Callable[[], list[Step]]) -> None:
        """Adds the steps that `build` makes, after any works that have yet to fill the arrays."""
        following = Following(self.device, arrays, build)
        is_fixed = not any(array._work for array in arrays)
        self._add(*self._missing_runs(arrays), *(following.steps if is_fixed else [following]))

    def copy(
        self,
        source: Resource | Array | Work,
        target: Resource | Array,
        size: int | Value | None = None,
        *,
        source_offset: int | Value = 0,
        target_offset: int | Value = 0,
    ) -> None:
        """Adds a copy between two buffers, or of a whole texture or array into another.

        Args:
            source: A buffer, an `Array`, a work, or a texture, whose mip level 0 is copied. The
                copy of a result with a count, such as a `Select`'s, has zeros past that count.
            target: A buffer, an `Array` or a texture.
            size: For buffers, how many bytes to copy. The default is the rest of the source.
            source_offset: For buffers, the first byte to read.
            target_offset: For buffers, the first byte to write.
        """
        self._check_reach([size, source_offset, target_offset])
        offsets = source_offset, target_offset
        source, target = _with_outputs((source, target))
        if arrays := [each for each in (source, target) if isinstance(each, Array)]:
            if size is not None or sample_of(offsets) != (0, 0):
                raise ArgumentError(
                    "a copy of a gr.Array takes no size or offsets; slice it instead"
                )
            self._add_following(arrays, partial(copy_between, self.device, source, target))
        elif isinstance(source, wgpu.GPUTexture) and size is None and sample_of(offsets) == (0, 0):
            self._add(copy_step(self.device, source, target))
        else:
            self._add(CopyBuffer(self.device, source, target, offsets, size))

    def write(
        self,
        buffer: wgpu.GPUBuffer | Array,
        data: Any,
        offset: int | Value = 0,
        *,
        dtype: DTypeLike | None = None,
    ) -> None:
        """Adds a write from the host, which happens in order with the other steps.

        Args:
            buffer: A buffer, or an `Array`, which converts and broadcasts the data.
            data: An array, bytes or numbers. The plan keeps a copy of them as they are now.
            offset: For a buffer, the first byte to write.
            dtype: For a buffer, the type to convert to. By default an array keeps its type, and
                plain numbers are float32.
        """
        self._check_reach(offset)
        if isinstance(buffer, Array):
            if sample_of(offset) != 0 or isinstance(offset, Value) or dtype is not None:
                raise ArgumentError(
                    "a write to a gr.Array takes no offset or dtype; slice it instead"
                )
            upload = asarray(np.zeros(buffer.shape, buffer.dtype), device=self.device)
            upload.write(data)
            self.copy(upload, buffer)
            return
        self._add(write_step(self.device, buffer, data, offset, dtype))

    @contextlib.contextmanager
    def loop(
        self, trips: int | range | Value, *, until: Callable[[], Any] | None = None, every: int = 1
    ) -> Iterator[Value]:
        """Repeats the steps of a `with` block. The block itself runs only once in Python.

        Args:
            trips: A count, a `range`, or a value made from an outer loop's variable.
            until: A function of no arguments that captures results. The loop ends once it is true.
            every: Tests `until` after this many iterations. Each test waits for the GPU.

        Yields:
            The loop variable. Pass it, or arithmetic on it, to a kernel, a copy, a print or an
            inner loop.
        """
        every = integer(1)(every, "every")
        test = None if until is None else _test_of(until, self.device)
        self._check_reach(trips)
        if not isinstance(trips, range):
            count = integer(0)(sample_of(trips), "a loop's count")
            trips = trips if isinstance(trips, Value) else range(count)
        variable, outer_reach = LoopVariable(), set(self._in_reach)
        self._in_reach.add(variable)
        self._bodies.append([])
        self._ran.append(set())
        try:
            yield variable
        except BaseException:
            self._in_reach = outer_reach
            raise
        finally:
            self._in_reach.discard(variable)
            body, ran = tuple(self._bodies.pop()), self._ran.pop()
        self._ran[-1] |= ran
        ending = None
        if test is not None:
            # A work that the body does not run could never change the verdict.
            record, args = partial(record_python_kernel, test), [*test.arguments.values()]
            build = partial(kernel_steps, self.device, self._cache, record, args)
            following = Following(self.device, test.arrays, build)
            steps = (*self._missing_runs(test.arrays, ran), following)
            ending = Until(steps, test.arguments["verdict"], every)
        if body:
            self._add(LoopStep(trips, variable, body, ending))

    # Timers

    def tic(self) -> Tic:
        """Waits for the work so far, and starts a timer."""
        tic = Tic()
        self._add(StartTimer(tic))
        self._in_reach.add(tic)
        return tic

    def toc(self, since: Tic | None = None, *, label: str = "", print: bool = False) -> Value:
        """Adds a step that waits for the work so far, and appends its time to `segments`.

        Args:
            since: What an earlier `tic` returned. The default is the latest `tic`.
            label: The segment's name.
            print: Also prints the time.

        Returns:
            The seconds, as a value for later prints and kernels.
        """
        tics = [each for each in self._in_reach if isinstance(each, Tic)]
        if not tics:
            raise ArgumentError(NO_TIC)
        if since is not None and since not in tics:
            raise ArgumentError(f"toc measures from what this plan's tic() gave, not {since!r}")
        timer = Timer()
        self._add(ReadTimer(timer, since, _text(label, "label"), bool(print)))
        self._in_reach.add(timer)
        return timer

    # Text

    def element(
        self,
        buffer: wgpu.GPUBuffer | Array | Work,
        index: int | Value = 0,
        dtype: DTypeLike | None = None,
    ) -> Readout:
        """Names one number of a buffer, which is read when a later step prints it.

        Args:
            buffer: A buffer with the usage `COPY_SRC`, an `Array` or a work.
            index: The number's index, which may be a loop variable.
            dtype: The type of a buffer's numbers. The default is float32.

        Returns:
            A value for `emit` and `display`.
        """
        (given,) = _with_outputs([buffer])
        return Readout.of_element(self.device, given, index, dtype)

    def emit(self, format: str, *values: Any) -> None:
        """Adds a step that prints the line `format % values`.

        Args:
            format: A format with `%` placeholders. A missing newline is added.
            *values: Literals, loop variables, timers, works, `Array`s or what `element` gives. A
                buffer stands for its first element. A work that no earlier step runs is run here.
        """
        _text(format, "the format")
        values = tuple(map(self._printable, values))
        # An element of a buffer is one number. How many a work or an array gives is not known yet.
        samples = [0 if isinstance(v, Readout) and v.is_buffer else sample_of(v) for v in values]
        if not any(isinstance(sample, Work | Array | Readout) for sample in samples):
            formatted(format, samples)
        self._add(*self._missing_runs(values), Emit(format, values))

    def display(
        self, label: str, value: Any, shape: Size | None = None, *, dtype: DTypeLike | None = None
    ) -> None:
        """Adds a step that prints a number or a matrix, with five significant digits.

        Args:
            label: The name to print before the value.
            value: Anything that `emit` takes. Of more than 400 elements, eight are shown.
            shape: The shape to show it in. By default, all of a buffer is shown along one axis.
            dtype: The type of a buffer's numbers. The default is float32.
        """
        _text(label, "label")
        if shape is not None:
            lengths = shape if isinstance(shape, tuple | list) else (shape,)
            shape = tuple(integer(-1)(length, "each length of shape") for length in lengths)
        if isinstance(value, wgpu.GPUBuffer):
            self._add(Display(label, Readout.of_buffer(self.device, value, shape, dtype), None))
            return
        value = self._printable(value)
        if not isinstance(value, Work | Array | Readout | Value):
            displayed(label, value, shape)
        self._add(*self._missing_runs([value]), Display(label, value, shape))

    def _printable(self, value: Any) -> Any:
        """A buffer stands for its first element, and `(buffer, index[, dtype])` for another."""
        items = value if isinstance(value, tuple) else (value,)
        if (items and isinstance(items[0], wgpu.GPUBuffer)) or (
            len(items) > 1 and isinstance(items[0], Array | Work)
        ):
            value = self.element(*items)
        if isinstance(value, Readout):
            self._check_reach(value.index)
        elif isinstance(value, Value):
            self._check_reach(value)
        elif list(variables_in(value)):
            raise ArgumentTypeError("give loop variables and timers one by one, not in a tuple")
        elif not isinstance(value, Work | Array):
            return copy.deepcopy(value)
        return value

    def _missing_runs(self, values: Iterable[Any], ran: set[Node] | None = None) -> list[Step]:
        """A step for the works among `values` that are not in `ran`, or else in the plan so far."""
        held = (each.array if isinstance(each, Readout) else each for each in values)
        works = dict.fromkeys(
            each._work if isinstance(each, Array) else each
            for each in held
            if isinstance(each, Work | Array)
        )
        missing = tuple(w for w in works if w and w not in (self._in_reach if ran is None else ran))
        return [RunParts(missing, self.device)] if missing else []

    def _add(self, *steps: Step) -> None:
        self._bodies[-1] += steps

    def _check_reach(self, given: Any) -> None:
        if any(variable not in self._in_reach for variable in variables_in(given)):
            raise ArgumentError(
                "a loop variable can be used only inside its loop, and a timer only in its own plan"
            )

    # Execution

    def execute_sync(self, on_output: OnOutput | None = None) -> PlanResult:
        """Runs the plan to its end, or to the first step that fails.

        Args:
            on_output: Takes the place of the plan's own `on_output`.

        Returns:
            A result with all printed text as `output`, a `(number, seconds, label)` for each `toc`
            in `segments`, and `total_seconds`. Its `error` is the exception that ended the plan
            early, or None. That exception is not raised, so check it.
        """
        execution, events = self._start(on_output)
        for readback in events:
            readback.wait()
        return execution.result

    async def execute(self, on_output: OnOutput | None = None) -> PlanResult:
        """Like `execute_sync`, but lets the event loop run while it waits.

        Args:
            on_output: Takes the place of the plan's own `on_output`.
        """
        execution, events = self._start(on_output)
        for readback in events:
            await readback.wait_async()
        return execution.result

    def _start(self, on_output: OnOutput | None) -> tuple[Execution, Iterator[Staging]]:
        if len(self._bodies) > 1:
            raise ReduceError(
                "a plan cannot execute inside `with plan.loop()`; end the block first"
            )
        deliver = _checked_callback(on_output) or self.on_output
        execution = Execution(self.device, calls_back=deliver is not None)
        return execution, _delivering(execution.events(tuple(self._bodies[0])), deliver)


def _with_outputs(args: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(each.output if isinstance(each, Work) else each for each in args)


def _test_of(until: Any, device: wgpu.GPUDevice) -> Call:
    """A kernel that stores the verdict of a loop's `until`."""
    if not callable(until) or (function := capture(until, 0)).definition.positional > len(
        function.defaults
    ):
        raise ArgumentTypeError(f"until must be a function of no arguments, not {until!r}")
    store = capture("def until(verdict, test):\n    verdict[0] = 1 if test() else 0")
    kernel = attrs.evolve(store, defaults=(("test", function),))
    verdict = asarray(np.zeros(1, np.int32), device=device)
    return Call(device, "until", kernel, {}, {"verdict": verdict}, 1, 1)


def _delivering(events: Iterator[Event], deliver: OnOutput | None) -> Iterator[Staging]:
    """Delivers text outside the execution, so that the callback's errors reach the caller."""
    for event in events:
        if not isinstance(event, str):
            yield event
        elif deliver is not None:
            deliver(event)


def _checked_callback(on_output: OnOutput | None) -> OnOutput | None:
    if on_output is not None and not callable(on_output):
        raise ArgumentTypeError(f"on_output must be a function of one string, not {on_output!r}")
    return on_output
