"""Changes groupings and side inputs in random order, and holds each result against NumPy.

GPUREDUCE_LONG_TESTS=1 runs many more seeds, and the paths of every kind of adapter.
"""

import numpy as np
import pytest

import gpureduce as gr
from gpureduce import ops
from tests.arrays.support import lines_of
from tests.back_doors import as_adapter
from tests.groups.test_textures_out import texels
from tests.support import LONG, assert_reduced, make_layers, random_values

SEEDS = range(12 if LONG else 1)
STEPS = 50 if LONG else 30
# How often a step is one that compiles.
COSTLY = 0.3 if LONG else 0.2
OPERATORS = ["sum", "mean", "max", "argmin", "count"] + ["var", "absmax", "any"] * LONG
DTYPES = ["float32", "int16"] + ["float16", "uint8", "uint32"] * LONG
MOST_CHECKED = 40


class Model:
    """A reducer, and the arrays that NumPy reduces in its place. Each `change_` method is a step.

    A subclass names its `groupings`, and has for each a method that sets it and gives the indices
    of each result's elements, as an array of objects.
    """

    cheap = ("change_size", "change_groups", "change_groups", "change_side_inputs")
    costly = ("change_op", "change_dtype", "change_grouping", "change_grouping", "change_reading")
    costly += ("change_reading", "change_out")

    def __init__(self, device, rng):
        self.device, self.rng = device, rng
        self.dtype, self.name, self.out = "float32", "sum", None
        self.grouping, self.label_type = self.groupings[-1], "uint8"
        self.is_zip, self.has_mask, self.has_weights = False, True, True
        self.new_size()
        self.reducer = self.reducer_class(self.upload(self.values), ops.sum)
        self.change_size()

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def new_size(self):
        self.shape = tuple(int(2 ** self.rng.uniform(low, top)) for low, top in self.exponents)
        self.values = random_values(self.rng, self.dtype, self.shape)
        self.indices = np.arange(self.values.size).reshape(self.shape)

    def beside(self, array):
        """On the GPU, or as a host array that the reducer copies."""
        return array if self.rng.random() < 0.1 * LONG else self.upload(array)

    def change_size(self):
        self.new_size()
        source = self.upload(self.values)
        self.reducer.source, self.reducer.transform = source, None
        if self.is_zip:
            signs = self.rng.integers(0, 2, self.shape, "u1")
            self.reducer.source = gr.zip(source, self.upload(signs))
            self.reducer.transform = lambda x, keeps: x if keeps else x - x
            self.values = np.where(signs, self.values, 0).astype(self.dtype)
        self.change_side_inputs()
        self.change_groups()

    def change_side_inputs(self):
        self.mask = self.rng.integers(0, 3, self.shape, "u1") if self.has_mask else None
        is_weighted = self.has_weights and self.name in ("sum", "mean", "var")
        self.weights = self.rng.random(self.shape, "f4") + 0.1 if is_weighted else None
        self.reducer.mask = None if self.mask is None else self.beside(self.mask)
        self.reducer.weights = None if self.weights is None else self.beside(self.weights)

    def change_groups(self):
        for name in "axis", "by", "groups", "segments":
            setattr(self.reducer, name, None)
        self.members = getattr(self, self.grouping)()

    def change_grouping(self):
        self.grouping = self.pick(
            [g for g in self.groupings if g != self.grouping] or self.groupings
        )
        self.label_type = self.pick(["uint8", "int32"])
        self.change_groups()

    def change_reading(self):
        name = self.pick(["is_zip", "has_mask", "has_weights"])
        setattr(self, name, not getattr(self, name))
        self.change_size()

    def change_dtype(self):
        self.dtype = self.pick(DTYPES)
        self.change_size()

    def change_op(self):
        self.name = self.pick(OPERATORS)
        self.reducer.op = getattr(ops, self.name)
        self.change_side_inputs()

    def change_out(self):
        self.out = None if self.out else "r32float"

    def whole(self):
        return objects((), lambda: self.indices)

    def axis(self):
        self.reducer.axis = axis = tuple(np.flatnonzero(self.rng.random(len(self.shape)) < 0.5))
        lines = lines_of(self.indices, axis)
        return objects(lines.shape[:-1], lambda *place: lines[place])

    def by(self):
        groups = int(2 ** self.rng.uniform(0, 6.9))
        # Some are out of range, and they come in runs.
        labels = self.rng.integers(-1, groups + 1, self.values.size).astype(self.label_type)
        labels = labels.repeat(self.pick([1, 3, 50]))[: self.values.size].reshape(self.shape)
        self.reducer.by, self.reducer.groups = self.beside(labels), groups
        return objects((groups,), lambda label: self.indices[labels == label])

    def check(self):
        shape = self.members.shape
        self.reducer.out = out = self.out if shape and max(shape) <= 2048 else None
        got = np.asarray(self.reducer.reduce_sync())
        assert got.shape == shape
        if out:
            # A 64-bit integer may be rounded twice.
            np.testing.assert_allclose(texels(self.reducer, "f4").reshape(shape), got, 2**-23)
        for number in self.rng.permutation(got.size)[:MOST_CHECKED]:
            self.check_one(got.flat[number], self.members.flat[number].ravel())

    def check_one(self, got, indices):
        places = np.arange(indices.size) if self.grouping == "axis" else indices
        if self.mask is not None:
            is_kept = self.mask.flat[indices] != 0
            indices, places = indices[is_kept], places[is_kept]
        values = self.values.flat[indices]
        if self.name == "argmin" and values.size:
            assert got == places[values.argmin()]
        elif self.weights is None or not values.size:
            assert_reduced(self.name, got, values if self.weights is None else np.empty(0))
        else:
            values, weights = values.astype("f8"), self.weights.flat[indices].astype("f8")
            mean, size = np.average(values, weights=weights), abs(values).max()
            want, scale = {
                "sum": (values @ weights, abs(values) @ weights),
                "mean": (mean, size),
                "var": (np.average((values - mean) ** 2, weights=weights), size**2),
            }[self.name]
            assert abs(got - want) <= 1e-5 * scale


def objects(shape, item):
    array = np.empty(shape, object)
    for place in np.ndindex(shape):
        array[place] = item(*place)
    return array


class TextureModel(Model):
    reducer_class, groupings = gr.ReduceTexture, ("whole", "axis", "by")
    exponents = (1, 2.5), (0, 6.5), (0, 7.5)

    def upload(self, array):
        return make_layers(self.device, array[..., None], dimension="3d")


class TileModel(TextureModel):
    reducer_class, groupings = gr.ReduceTextureToBuffer, ("tile_size",)

    def tile_size(self):
        size = [int(2 ** self.rng.uniform(0, top)) for top in (2, 6, 6)]
        self.reducer.tile_size = size[::-1]
        grid = tuple(-(-length // side) for length, side in zip(self.shape, size, strict=True))

        def tile(*place):
            pairs = zip(place, size, strict=True)
            return self.indices[tuple(slice(k * side, (k + 1) * side) for k, side in pairs)]

        return objects(grid, tile)


class BufferModel(Model):
    reducer_class, groupings = gr.ReduceBuffer, ("whole", "axis", "by", "segments")
    exponents = ((0, 14),)

    def upload(self, array):
        return gr.asarray(array, device=self.device)

    def new_size(self):
        self.exponents = ((0, 14),) if self.grouping == "segments" else ((0, 7), (0, 7))
        super().new_size()

    def segments(self):
        if len(self.shape) > 1:
            self.change_size()
            return self.members
        length, count = self.shape[0], int(2 ** self.rng.uniform(0, 8))
        if self.rng.random() < 0.3:
            self.reducer.segments, offsets = count, np.arange(count + 1) * length // count
        else:
            offsets = np.sort(self.rng.integers(0, length + 1, count + 1, "i4"))
            self.reducer.segments = self.beside(offsets)
        return objects((count,), lambda k: self.indices[offsets[k] : offsets[k + 1]])


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", [TextureModel, TileModel, BufferModel])
def test_every_result_agrees_with_numpy(device, plain_device, kind, seed):
    rng = np.random.default_rng(seed)
    with as_adapter(["CPU", "DISCRETE", "INTEGRATED"][seed % 3]):
        model = kind([device, plain_device][seed % 2], rng)
        for _ in range(STEPS):
            for _ in range(rng.integers(1, 3)):
                getattr(model, model.pick(model.costly if rng.random() < COSTLY else model.cheap))()
            model.check()
