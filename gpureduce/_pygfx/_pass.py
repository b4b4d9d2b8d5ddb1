"""An effect pass that reduces what a pygfx renderer has drawn."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any, Generic, Literal

import attrs
import reactivex
import wgpu
from pygfx.renderers.wgpu import CopyPass

from gpureduce._checks import boolean, one_of
from gpureduce._errors import ArgumentTypeError, ReduceError
from gpureduce._typing import R
from gpureduce.api._reduce_texture import ReduceTexture
from gpureduce.api._work import Work
from gpureduce.gpu._loops import running_loop
from gpureduce.ops._binop import BinOp
from gpureduce.results import Reading
from gpureduce.runtime._node import check_recorder
from gpureduce.runtime._submission import Submission


@attrs.define
class _Target:
    """The renderer's texture as a source. The renderer replaces it on a resize."""

    texture: wgpu.GPUTexture | None = None

    def __call__(self) -> wgpu.GPUTexture:
        if self.texture is None:
            raise ReduceError(
                "this ReducePass has seen no frame yet; put it in renderer.effect_passes and render"
            )
        return self.texture


class ReducePass(CopyPass, Generic[R]):  # type: ignore[misc]
    """An effect pass that reduces each frame in the frame's own encoder, and leaves it unchanged.

    Put it in `renderer.effect_passes`. It follows the canvas when that is resized.

    Args:
        op: An operator, for a `ReduceTexture` of the frame. For another kind of work, give a
            function that makes it from a source and `properties`, such as the class `Histogram`.
        source: `"color"` is linear from 0 to 1, as earlier passes left it. `"depth"` runs from 0 to
            1, and the background is 1. Both have the renderer's internal size.
        read_back: With False, only the frames that `latest` or `flush` asks for are read back.
        wait: With False, another thread compiles new shaders. The frames until then are drawn but
            not reduced, and count in `dropped`.
        **properties: Keywords for the work.

    Examples:
        >>> import pygfx as gfx
        >>> from rendercanvas.offscreen import RenderCanvas
        >>> from gpureduce.pygfx import ReducePass
        >>> renderer = gfx.WgpuRenderer(RenderCanvas(size=(8, 8)))
        >>> brightest = ReducePass(ops.max)
        >>> renderer.effect_passes = [brightest]
        >>> renderer.render(gfx.Background.from_color("white"), gfx.NDCCamera())
        >>> print(brightest.flush())
        1.0
    """

    def __init__(
        self,
        op: BinOp[R] | Callable[..., Work[R]],
        source: Literal["color", "depth"] = "color",
        *,
        read_back: bool = True,
        wait: bool = True,
        **properties: Any,
    ) -> None:
        super().__init__()
        self.USES_DEPTH = one_of("color", "depth")(source, "source") == "depth"
        self._reads_back = boolean(read_back, "read_back")
        self._target = _Target()
        self._reducer: Work[R]
        if callable(op) and not isinstance(op, BinOp):
            self._reducer = op(self._target, **properties)
        else:
            self._reducer = ReduceTexture(self._target, op, **properties)
        if not isinstance(self._reducer, Work):
            raise ArgumentTypeError(f"{op!r} must return a reducer, not {self._reducer!r}")
        self._stream = self._reducer.stream(wait=wait)
        # The encoder of the last frame, until its readback is requested.
        self._unread: weakref.ref[wgpu.GPUCommandEncoder] | None = None

    @property
    def reducer(self) -> Any:
        """The work. Set its properties, or give it or its `output` to a later work or kernel."""
        return self._reducer

    @property
    def latest(self) -> R | None:
        """The newest value that has arrived, or None. It never waits."""
        # The renderer drops its encoder once it is submitted. While it lives, the caller is a
        # later pass of the same frame, whose result cannot be read yet.
        if self._unread is not None and self._unread() is None:
            self._request()
        return self._stream.latest

    @property
    def values(self) -> reactivex.Observable[R]:
        """A reactivex Observable of the values, in order."""
        return self._stream.values

    @property
    def readings(self) -> reactivex.Observable[Reading[R]]:
        """An Observable like `values`, of `(frame, value)` with the number of each frame."""
        return self._stream.readings

    @property
    def dropped(self) -> int:
        """How many frames were not read, because the GPU was behind or shaders were compiling."""
        return self._stream.dropped

    def flush(self) -> R | None:
        """Waits for the last frame's value, and returns it. None before the first frame."""
        # Finish the readbacks in flight first, so that the last frame's request is not dropped.
        self._stream.flush()
        self._request()
        self._stream.flush()
        return self._stream.latest

    def render(
        self,
        command_encoder: wgpu.GPUCommandEncoder,
        color_tex: wgpu.GPUTextureView,
        depth_tex: wgpu.GPUTextureView | None,
        target_tex: wgpu.GPUTextureView,
    ) -> None:
        """Called by the renderer, which submits afterwards and does not say when."""
        if not self._reducer._destroyed:
            if self._reads_back:
                self._request()
            self._target.texture = (depth_tex if self.USES_DEPTH else color_tex).texture  # type: ignore[union-attr]
            if run := self._stream._ready_run(submits=False):
                self._record(run, command_encoder)
        super().render(command_encoder, color_tex, depth_tex, target_tex)

    def _record(self, run: Submission, encoder: wgpu.GPUCommandEncoder) -> None:
        check_recorder(encoder, wgpu.GPUCommandEncoder, run.device)
        run.guard.check()
        run.record_pass(encoder)
        self._unread = weakref.ref(encoder)
        # A canvas that draws on demand may have no next frame to make the request.
        if self._reads_back and (loop := running_loop()):
            loop.call_soon(self._request_on_loop)

    def destroy(self) -> None:
        """Delivers the last frame's value, completes `values`, and from then on only copies."""
        # The reducer ends also if a subscriber raises, or a compile has failed.
        with self._reducer, self._stream:
            if self._reads_back and not self._reducer._destroyed:
                self.flush()
        self._target.texture = self._unread = None

    def _request(self) -> None:
        if self._unread is not None and not self._reducer._destroyed:
            self._unread = None
            self._stream.tick(run=False)

    def _request_on_loop(self) -> None:
        self._stream._call_on_loop(self._request)
