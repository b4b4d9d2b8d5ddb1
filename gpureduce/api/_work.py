"""`Work`: opens the source, groups it, calls the algorithm of a subclass, and fills `out`."""

from __future__ import annotations

from typing import Any, ClassVar

import attrs
import numpy as np
import wgpu

from gpureduce._axes import Axes
from gpureduce._errors import ArgumentError, ArgumentTypeError, ReduceError
from gpureduce._reactive import Interpreted
from gpureduce._typing import R
from gpureduce.algorithms._slices import in_slices
from gpureduce.algorithms._values import write_values
from gpureduce.api._declaring import GROUPINGS, prop, with_properties
from gpureduce.api._reading import OpenSources
from gpureduce.api._side_inputs import check_function, check_side_input, check_where
from gpureduce.api._sourced import Sourced
from gpureduce.api._types import Function, Skip, Source
from gpureduce.groups._kinds import Along, Groups, InBoxes, InSegments, Keys
from gpureduce.groups._lowering import Grouping, lower
from gpureduce.groups._overlapping import InWindows
from gpureduce.inputs._array import view_of
from gpureduce.inputs._selection import SelectedInput
from gpureduce.inputs._skip import skip_of
from gpureduce.inputs._sources import Zipped, members_of
from gpureduce.ir._param import Capturable
from gpureduce.ops._binop import BinOp
from gpureduce.ops._variants import bounded, weighted_for
from gpureduce.outputs._array import paired_numbers
from gpureduce.outputs._kept import Kept
from gpureduce.outputs._texture import OutputTexture, check_out
from gpureduce.runtime._array import Array
from gpureduce.runtime._captures import Captures
from gpureduce.runtime._length import Length
from gpureduce.runtime._recording import Recording, Result
from gpureduce.runtime._view import View


def _skip(value: Any, name: str) -> Interpreted:
    return Interpreted(value, skip_of(value, name))


@with_properties
class Work(Sourced[R]):
    """The base of the classes that compute one thing from one source, such as `Histogram`.

    You keep a work, change its properties, and use it as often as you like. Every argument but
    `device` and `pipeline_cache` is a property that you can set. Setting a property only checks it.
    The next use rebuilds what depends on it. A work may be shared between threads.

    Each class lists the properties that it takes, and their rules are below. In an annotation,
    `Work[Stats]` is a work that gives a `Stats`, and a bare `Work` may give anything. So if you
    will set `op` to an operator with another result, annotate the variable with the bare class.

    Attributes: The source
        source: What to read.

            - A texture of any format and dimension, with the usage `TEXTURE_BINDING`. Pass the
              texture and not a view. Its elements are numbered as in an array of the shape
              `(layers, rows, columns, samples)`, after `region` and `layer` have cut it.
            - A list of textures, which follow each other like layers. `region` applies to each.
            - A list of rows of textures, which are the tiles of one image.
            - A buffer with the usage `STORAGE`. It may be larger than one binding.
            - An `Array`, or a work, which stands for its `output` and is recorded first.
            - A host array of any size, which is uploaded at each use. Masked elements are left out.
            - A `gr.zip` of such sources, or `gr.vectors` of one.
            - A function of no arguments that returns a source. It is called at each use.
        device: The device to run on. The default is the source's, or else `gr.default_device()`.
        pipeline_cache: Where to keep compiled pipelines. The default is the device's shared cache.
        label: A name for error messages and GPU debuggers.

    Attributes: What to read of a texture
        source_component: `"r"`, `"g"`, `"b"` or `"a"` reads one channel, which the format must
            have. `"rgb"` or `"rgba"` gives a result for each channel from one read. `"luminance"`
            weighs the colours as Rec. 709 does. A Python function of the texel, or a WGSL
            expression in the `vec4` `x`, gives one number, and sees missing channels as (0, 0, 1).
        region: `(x, y, width, height)` in texels of the mip level. It is clipped to the texture.
        mip_level: The mip level to read.
        layer: One layer, cube face or depth slice, or a `slice` of them with the step 1. The
            default is all layers.
        aspect: `"depth"` or `"stencil"`, for a format that has both. The default is depth.
        raw: Makes a normalised format give the integers that it stores, and leaves sRGB undecoded.

    Attributes: What to read of a buffer
        dtype: The type of its numbers: bool, an integer of 8 to 64 bits, float16, bfloat16, float32
            or float64. The default is float32. An `Array` of numbers keeps its own type.
        source_offset: How many numbers to pass over, or how many rows of an `Array`. It does not
            count bytes, and needs no alignment.
        count: How many numbers to read, or how many rows of an `Array`. The default is the rest.
            wgpu pads a buffer to a multiple of four bytes, so give `count` for 8- and 16-bit data
            of other lengths. It may also be an `Array` or a work that holds one integer, which is
            read on the GPU. The result then keeps its shape, and later elements are left out.
        components: How many interleaved numbers make one element. Each component gets a result of
            its own, and an index counts whole elements.

    Attributes: Selecting and transforming
        skip: Leaves out elements that are `"nan"`, or `"nonfinite"`, or equal to a number such as a
            file's fill value. A list combines several of these. The two words also test the weight
            and what `transform` gives. A number is compared only with the source's elements, as
            NumPy would compare it. In a zip, any member can leave the element out.
        where: A Python function, or a WGSL expression in `x`, that is true for the elements to
            keep. It runs after `skip`, and gets an argument for each member of a zip. An array of
            bools acts as a `mask`. Indices still count the elements that were left out.
        transform: A function like `where`, which gives the value to use for each selected element.
            A Python function may give a tuple of up to 32 numbers. Each number then gets a result,
            as a channel does. In WGSL, `x` is an `f32`, `i32` or `u32`, or has 64 bits if the
            elements have.
        mask: A second source, which selects the elements where it is not zero. These rules also
            hold for `weights` and for the labels of `by`:

            - Its shape broadcasts against the source's, as in NumPy, and nothing is copied.
            - If `region`, `layer`, `source_offset` or `count` cut the source, a mask of the whole
              source's shape is cut too.
            - A texture gives its first channel.
            - Beside a source on the GPU, a host array is copied when you set it. Set it again
              after you change it.
            - An xarray is matched with an xarray source by the names of its dimensions.
        weights: A second source, which weighs `sum`, `mean`, `var` and `std` as `np.average` does,
            also within `stats` and `fuse`. Other fields, such as `count` and `max`, still see every
            element. A weighted sum is a float. If all weights are 0, means and variances are NaN.
            Weights are refused with a `ddof`, and with an operator that they would not affect.

    Attributes: Groups
        axis: The axis or axes to reduce, as in NumPy. A texture's axes are `(rows, columns)`, or
            `(layers, rows, columns)`. Indices then count through these axes only, and otherwise
            through the whole source. A work has one grouping at a time, but `by`, `segments` and
            `window` can have an `axis` too. Channels stay on the last axis of every result, and an
            empty group gives the result for no elements.
        keepdims: Keeps the axes of `axis` in the result, with the length 1.
        by: Gives each element the key of its group. An element whose key is out of range is left
            out. With `axis`, the result has the kept axes and then those of the groups.

            - Labels are a source of integers or bools. A normalised texture gives the integers
              that it stores.
            - A function takes what `where` takes, and gives an integer or a tuple of up to three.
            - `gr.bins` and `gr.among` compute the key from other values.
            - A tuple of up to three such keys gives an axis of groups for each key.
        groups: The number of groups of `by`, or their shape. For labels on the host, the default is
            the greatest label + 1. `gr.bins` and `gr.among` know their number, so give None in
            their places of a tuple, or leave `groups` out.
        segments: Offsets that make a group of each run `offsets[i]:offsets[i + 1]` of the first
            axis, over all other axes. With `axis`, that one axis is cut and the others are kept,
            as by `np.add.reduceat`. A texture needs `axis`.

            - Offsets on the host must not descend, and must stay within the source.
            - A number n stands for the offsets `i * length // n`.
            - Offsets in an `Array` or a work are read on the GPU, and clamped to the source. An
              offset that descends is raised to the greatest before it. Only an operator's result
              that keeps no other axis takes such offsets as they are, and its runs may overlap.
        tile_size: `(x, y)` or `(x, y, z)`, which cuts one texture, or an array of two or three
            axes, into tiles. They start at the corner of `region`, and are partial at the far
            edges. The result has `(rows, columns)` of tiles, after an array's first axis of three,
            or a texture's layers if there are several.
        regions: Boxes of integers that may overlap, with a result for each box. A box
            `(x, y, width, height)` cuts the last two axes, and `(start, length)` cuts the first
            axis. It spans the other axes, and is clipped to the source. The boxes are a host array,
            or an `Array` or a work that is read on the GPU. The source must have fewer than 2³²
            elements.
        window: Gives a result for each element from its neighbours, in the source's shape. It is
            one size for all axes, or a size for each axis in NumPy's order. With `axis`, the sizes
            are for those axes only. A window of size k starts k // 2 places before its element, as
            in `scipy.ndimage`, and is cut at an edge. For an operator, the time does not grow with
            the size.
        trailing: Makes each window end at its element.

    Attributes: A second place for the result
        out: Where each run also writes its result, which must have a fixed shape. Numbers are
            converted, and clamped to the range of the target.

            - A texture of yours needs the usage `STORAGE_BINDING` and exactly the result's size.
              Its axes are the last of `(layers, rows, columns)`. The result's channels or fields,
              up to four in all, are the texel's channels, and the others are (0, 0, 1).
            - With a format's name, the work keeps such a texture as its `texture`. The names are
              `r32`, `rg32`, `rgba32` and `rgba16` with `float`, `uint` or `sint`, and `rgba8` with
              `unorm`, `snorm`, `uint` or `sint`. Floats cannot go into an integer format. On
              OpenGL, `rgba32` takes the place of `rg32`.
            - An `Array`, a view of one, or the `gpureduce.pygfx.source` of a buffer must have the
              result's shape. Fields go to fields of the same names, or else along one more axis.

    Examples:
        >>> work = gr.ReduceBuffer(gr.asarray(np.float32([[3, 1], [4, 2]])), ops.max)
        >>> print(work.reduce_sync())
        4.0
        >>> work.axis = 1
        >>> print(work.reduce_sync())
        [3. 4.]
    """

    # Whether the class gives a result for each element of the source.
    _IS_PER_ELEMENT: ClassVar[bool] = False

    skip: Skip | None = prop(_skip, default=None)
    where: Function | Source | None = prop(check_where, default=None, takes_work=True)
    transform: Function | None = prop(check_function, default=None)
    mask: Source | None = prop(check_side_input, default=None, takes_work=True)

    def __attrs_pre_init__(self) -> None:
        super().__attrs_pre_init__()
        self._kept = Kept()

    def __repr__(self) -> str:
        cells = self._cells
        parts = []
        if label := cells["label"].get():
            parts.append(repr(label))
        if "source" in cells:
            parts.append(_describe(cells["source"].get()))
        if "op" in cells:
            parts.append(cells["op"].get()._name)
        return f"<{type(self).__name__} {', '.join(parts)}>"

    def _stand_in(self) -> Work[R]:
        other = object.__new__(type(self))
        vars(other).update(vars(self), _derived={}, _kept=Kept())
        return other

    def _compute(
        self, recording: Recording, input: SelectedInput, groups: Groups, captures: Captures
    ) -> Result:
        """Calls the algorithm of the class, on up to four channels."""
        raise ArgumentTypeError(
            "Work is only a base class; make a ReduceBuffer, a Sort or the like"
        )

    def _compute_all(
        self, recording: Recording, input: SelectedInput, groups: Groups, captures: Captures
    ) -> Result:
        """Calls `_compute` once for every four numbers that `transform` gives."""
        return in_slices(
            recording, input, lambda part: self._compute(recording, part, groups, captures)
        )

    def _input(self, captures: Captures) -> SelectedInput:
        return OpenSources(self, captures).selection()

    def _operator(self, input: SelectedInput, captures: Captures) -> BinOp:
        """The variant of `op` that suits the input."""
        op: BinOp = self._typed("op", captures)
        element, weights = input.signature.element, input.weights
        if weights is None:
            return bounded(op) if input.signature.is_bounded else op
        return weighted_for(op, element, weights)

    def _grouped(self, input: SelectedInput) -> tuple[SelectedInput, Groups]:
        given = {name: v for name in Grouping._fields if (v := self._option(name)) is not None}
        if input.key_shape:
            given["groups"] = input.key_shape
        return lower(input, Grouping(**given))

    @property
    def _has_grouping(self) -> bool:
        is_grouped = any(self._option(name) is not None for name in GROUPINGS)
        return is_grouped or bool(self._option("keepdims"))

    def _kept_axes(self, input: SelectedInput, groups: Groups) -> tuple[bool, bool]:
        """Whether the result's first axis is the source's first, and its last the source's last.

        A count on the GPU passes to the result along the first, and channels along the last.
        """
        if isinstance(groups, InWindows):
            return bool(input.shape), bool(input.shape)
        if isinstance(groups, InBoxes):
            return groups.shape == groups.grid, False
        if isinstance(groups, InSegments):
            return groups.axis not in (None, 0), groups.axis not in (None, len(input.shape) - 1)
        if isinstance(groups, Keys) and input.shape:
            return not Axes.of(input.shape, self._option("axis")).is_reduced[0], False
        if not isinstance(groups, Along) or not input.shape:
            return False, False
        return not groups.axes.is_reduced[0], not groups.axes.is_reduced[-1]

    def _record(self, captures: Captures) -> Recording:
        input, groups = self._grouped(self._input(captures))
        recording = captures.begin(self.device)
        result = self._compute_all(recording, input, groups, captures)
        keeps_last = self._kept_axes(input, groups)[1]
        has_channels = bool(input.channel_shape) or (keeps_last and self._reads_channels(input))
        result = attrs.evolve(result, layout=attrs.evolve(result.layout, has_channels=has_channels))
        if not result.layout.is_counted:
            self._check_shows_no_room(input, groups)
        self._put(recording, input, result, captures)
        if not result.layout.is_counted:
            result = self._counted(recording, input, groups, result)
        return recording.finish(result)

    def _counted(
        self, recording: Recording, input: SelectedInput, groups: Groups, result: Result
    ) -> Result:
        """Passes on the count of a `Select` that is the source, or holds the groups' ranges."""
        rows = input.filled if self._kept_axes(input, groups)[0] else None
        if rows and isinstance(groups, InBoxes):
            rows = rows.in_rows(groups.grid[0], min(groups.size[0], rows.most))
        if groups.filled and not self._IS_PER_ELEMENT:
            if isinstance(groups, InSegments) and groups.axis:
                result = result.padded("transpose the source, so that segments cuts axis 0")
            else:
                rows = groups.filled
        return self._with_rows(recording, result, rows) if rows and rows.most else result

    def _with_rows(self, recording: Recording, result: Result, rows: Length) -> Result:
        """`rows` is how much is filled of the first axis of the groups, or of the elements."""
        return recording.counted(result, rows.times(result.layout.shape[0] // rows.most))

    def _check_shows_no_room(self, input: SelectedInput, groups: Groups) -> None:
        """A count passes on only along a first axis, so no other may keep a `Select`'s room."""
        axes = input.uncounted_axes
        if self._IS_PER_ELEMENT or isinstance(groups, InWindows | InBoxes):
            axes |= {1} if input.may_end_within_a_row else set()
        elif axes:
            is_reduced = Axes.of(input.shape, self._option("axis")).is_reduced
            # Equal segments would divide the room, and not the elements.
            is_divided = isinstance(self._option("segments"), int)
            cut = is_reduced.index(True) if is_divided else None
            axes = {k for k in axes if k == cut or not is_reduced[k]}
        if axes:
            raise ArgumentError(
                f"axis {min(axes)} of this view runs past the count of a Select or the like, and "
                "the result would keep that axis; read the output as it is, and transpose or "
                "reshape the result instead, or select whole rows with gr.vectors"
            )

    def _out(self) -> wgpu.GPUTexture | str | View | None:
        """The texture, format or view that `out` stands for. A function has been called."""
        out = self._option("out")
        if callable(out):
            given = self._resolved(out)
            if isinstance(given.source, wgpu.GPUBuffer):
                return view_of(given.source, given.facts)
            out = check_out(given.source, "out")
        return out._view() if isinstance(out, Array) else out

    def _put(
        self, recording: Recording, input: SelectedInput, result: Result, captures: Captures
    ) -> None:
        """Fills `out` from the result."""
        out = self._out()
        if out is not None and result.layout.is_counted:
            raise ArgumentError(
                f"out needs a result of a fixed shape, which this {type(self).__name__} has only "
                f"with {'a grouping' if 'tile_size' in self._cells else 'an axis'}; read its "
                "output instead"
            )
        if out is None or isinstance(out, View):
            self._kept.drop("texture")
            for numbers, place in paired_numbers(self._numbers(result), out) if out else ():
                write_values(recording, SelectedInput.of(self.device, numbers), None, place)
        else:
            texels, rank = self._texels(result)
            OutputTexture.of(self.device, out, texels, rank, self._kept).fill(recording, texels)

    def _numbers(self, result: Result) -> View:
        """The part of the result that `out` gets."""
        return result.view

    def _texels(self, result: Result) -> tuple[View, int]:
        """What a texture as `out` gets, and how many of its axes are the texture's."""
        return self._numbers(result), len(result.layout.shape) - result.layout.has_channels

    def _reads_channels(self, input: SelectedInput) -> bool:
        """Whether the source's last axis holds the channels that a work upstream has read."""
        source = self._resolved(members_of(self.source)[0]).source
        if not (isinstance(source, Array) and source._ends_in_channels()):
            return False
        return source._view().shape[-1:] == input.shape[-1:]

    @property
    def texture(self) -> wgpu.GPUTexture:
        """The texture that each run fills: the one given as `out`, or one of the format given.

        A texture that the work made is replaced only when its size or format must change.
        """
        if (texture := self._settled(lambda: self._recorded and self._filled_texture())) is None:
            raise ReduceError(
                f"{self!r} fills no texture; set out to a texture, or to a format's name"
            )
        return texture

    def _filled_texture(self) -> wgpu.GPUTexture | None:
        """The texture that the latest recording fills."""
        out = self._out()
        return out if isinstance(out, wgpu.GPUTexture) else self._kept.find("texture")

    def _drop_all(self) -> None:
        super()._drop_all()
        self._kept = Kept()


def _describe(source: Any) -> str:
    if isinstance(source, wgpu.GPUTexture):
        size = source.size if source.size[2] > 1 else source.size[:2]
        return f"{source.format} {'×'.join(map(str, size))}"
    if isinstance(source, wgpu.GPUBuffer):
        return f"a buffer of {source.size:,} bytes"
    if isinstance(source, Capturable):
        array = source._captured()
        work = array._work
        return f"the output of a {type(work).__name__}" if work else f"{array.dtype} {array.shape}"
    if isinstance(source, np.ndarray):
        return f"{source.dtype} {source.shape} on the host"
    if callable(source):
        return "a function"
    if isinstance(source, Zipped) and len(source.members) == 1:
        return f"vectors of {_describe(source.members[0])}"
    return f"a {type(source).__name__.replace('tuple', 'list').replace('Zipped', 'zip')}"
