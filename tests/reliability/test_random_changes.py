"""Changes properties in random order, and holds every result against NumPy.

GPUREDUCE_LONG_TESTS=1 runs many more seeds, and the paths of every kind of adapter.
"""

import numpy as np
import pytest

import gpureduce as gr
from gpureduce import ops
from tests.back_doors import as_adapter
from tests.support import LONG, assert_reduced, make_buffer, make_texture, random_values

SEEDS = range(30 if LONG else 1)
STEPS = 60
OPERATORS = [name for name in ops.__all__ if name != "fuse" and (LONG or name != "stats")]
DTYPES = ["float32", "float16", "int8", "uint8", "int16", "uint16", "int32", "uint32"]


class Model:
    """A reducer, and the array that NumPy reduces in its place. Each `change_` method is a step."""

    # These compile nothing, so they can be frequent.
    cheap = ("change_size", "change_part")
    costly = ("change_dtype", "change_op", "change_launch", "change_selection")

    def __init__(self, device, rng):
        self.device, self.rng = device, rng
        self.dtype, self.name, self.reducer = "float32", "sum", None
        self.change_size()

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def new_values(self, shape):
        self.values = random_values(self.rng, self.dtype, shape)
        if self.values.dtype.kind == "f" and self.rng.random() < 0.4:
            self.values.flat[self.rng.integers(self.values.size, size=2)] = self.pick(
                [np.nan, np.inf, -np.inf]
            )

    def change_dtype(self):
        self.dtype = self.pick(DTYPES)
        self.change_size()

    def change_op(self):
        self.name = self.pick(OPERATORS)
        self.reducer.op = getattr(ops, self.name)

    def change_selection(self):
        self.reducer.skip = self.pick([None, "nan", "nonfinite"])
        self.reducer.where = self.pick([None, lambda x: x > 3])

    def check(self):
        values = self.part().ravel()
        kept = {None: True, "nan": ~np.isnan(values), "nonfinite": np.isfinite(values)}[
            self.reducer.skip
        ]
        kept = kept & (values > 3 if self.reducer.where else np.ones(values.size, bool))
        got = self.reducer.reduce_sync()
        if self.name.startswith("arg") and kept.any():
            assert got == np.flatnonzero(kept)[getattr(np, self.name)(values[kept])]
        else:
            assert_reduced(self.name, got, values[kept])


class TextureModel(Model):
    def change_size(self):
        height, width = (int(2 ** self.rng.uniform(0, 8.5)) for _ in range(2))
        channels = self.pick([1, 2, 4])
        self.new_values((height, width, channels))
        texture = make_texture(self.device, self.values)
        self.reducer = self.reducer or gr.ReduceTexture(texture, ops.sum)
        self.reducer.source, self.reducer.region = texture, None
        if "rgba".index(self.reducer.source_component) >= channels:
            self.reducer.source_component = "r"

    def change_part(self):
        height, width, channels = self.values.shape
        (left, right), (top, bottom) = (
            sorted(self.rng.integers(0, n + 1, 2)) for n in (width, height)
        )
        self.reducer.region = left, top, right - left, bottom - top
        if self.rng.random() < 0.15:
            self.reducer.source_component = self.pick("rgba"[:channels])

    def change_launch(self):
        self.reducer.force_workgroup_size = self.pick(
            [None, (8, 8), tuple(self.rng.integers(1, 12, 2))]
        )
        self.reducer.block_size = self.pick([None, (4, 4), tuple(self.rng.integers(1, 12, 2))])
        self.reducer.buffer_block_length = self.pick([None, None, 1, 5])

    def part(self):
        x, y, width, height = self.reducer.region or (0, 0, *self.values.shape[1::-1])
        return self.values[
            y : y + height, x : x + width, "rgba".index(self.reducer.source_component)
        ]


class BufferModel(Model):
    def change_size(self):
        self.new_values(int(2 ** self.rng.uniform(0, 17)))
        buffer = make_buffer(self.device, self.values)
        self.reducer = self.reducer or gr.ReduceBuffer(buffer, ops.sum)
        self.reducer.source, self.reducer.dtype = buffer, self.dtype
        self.reducer.source_offset, self.reducer.count = 0, self.values.size

    def change_part(self):
        start, end = sorted(self.rng.integers(0, self.values.size + 1, 2))
        self.reducer.source_offset, self.reducer.count = start, end - start

    def change_launch(self):
        self.reducer.force_workgroup_length = self.pick([None, 64, self.rng.integers(1, 130)])
        self.reducer.block_length = self.pick([None, 16, self.rng.integers(1, 70)])
        self.reducer.force_max_workgroups = self.pick([None, None, 100])

    def part(self):
        return self.values[self.reducer.source_offset :][: self.reducer.count]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", [TextureModel, BufferModel])
def test_every_result_agrees_with_numpy(device, plain_device, kind, seed):
    rng = np.random.default_rng(seed)
    with as_adapter(["CPU", "DISCRETE", "INTEGRATED"][seed % 3]):
        model = kind([device, plain_device][seed % 2], rng)
        for _ in range(STEPS):
            for _ in range(rng.integers(1, 3)):
                getattr(model, model.pick(model.costly if rng.random() < 0.2 else model.cheap))()
            model.check()
