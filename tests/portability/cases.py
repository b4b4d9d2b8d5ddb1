"""Every kind of shader: the cases of `gpureduce check`, and variants of them."""

import functools
import math

import numpy as np

import gpureduce as gr
from gpureduce import ops
from gpureduce.algorithms.quantiles._digits import ChunkedRankFinder
from gpureduce.algorithms.quantiles._ranks import METHODS, Fractions
from gpureduce.api._work import Work
from gpureduce.cli import _cases
from gpureduce.cli._cases import (
    BOX,
    BYTES,
    COLOURS,
    FLOATS,
    IMAGE,
    IN_BOX,
    INTEGERS,
    LABELS,
    OFFSETS,
    PATCH,
    ROUNDING,
    Case,
    buffer,
    for_each_label,
    in_windows,
    median_filter,
    stats_of,
    texture,
)
from gpureduce.ir import global_id
from tests.support import make_layers

DOUBLES, LONGS = FLOATS.astype(np.float64), INTEGERS.astype(np.int64)
SIGNS = np.sign(FLOATS)
VOLUME = IMAGE.reshape(10, 100, 300, 1)
BLOCKS = IMAGE.reshape(10, 50, 200, 3)
TILES = IMAGE.reshape(5, 100, 6, 100).swapaxes(1, 2).reshape(5, 6, -1)
BY_LABEL = np.argsort(LABELS, None, "stable")
# So many that a dispatch over the distinct ones is indirect under every policy.
IDS = np.concatenate([INTEGERS, INTEGERS[::-1]])
COLOUR_BINS = np.histogram(COLOURS[..., 0].astype(np.float32), 4096, (0, 1))[0]

# A user's module, with aliases and early returns, which FXC is touchy about.
LAST_NONZERO = gr.BinOp.from_wesl(
    """alias Acc = vec2i;
    alias Pair = vec2i;
    fn identity() -> Acc { return Acc(); }
    fn lift(x: i32, index: u32) -> Acc { return Pair() + x; }
    fn combine(a: Acc, b: Acc) -> Acc {
        if b.x == 0 { return a; }
        return b;
    }
    fn finish(a: Acc) -> i32 { return a.y; }""",
    commutative=False,
)
OTHER_OPERATORS = {
    "min": FLOATS.min(),
    "absmax": abs(FLOATS).max(),
    "all": True,
    "var": DOUBLES.var(),
    "std": DOUBLES.std(),
    "argmin": FLOATS.argmin(),
}


def copied_by_a_plan():
    plan, copy = gr.Plan(), gr.asarray(np.ones_like(FLOATS))
    plan.copy(gr.Select(buffer(FLOATS), where=lambda x: x > 0), copy)
    assert plan.execute_sync().error is None
    return copy.numpy()


def other_operators():
    return ops.fuse(**{name: getattr(ops, name) for name in OTHER_OPERATORS})


def colours(work, *arguments):
    return work(texture(COLOURS, "rgba16float"), *arguments, source_component="rgba")


def doubled_column():
    def double(x):
        x[global_id.x] *= 2

    column = gr.asarray(IMAGE)[:, 7]
    gr.kernel(double)(column)
    return column.numpy()


class Step(Work):
    def _compute(self, recording, input, groups, captures):
        return self._step(recording, input, groups)


def shared_median():
    """As the workers of a cluster find it."""

    def run(step):
        work = Step(FLOATS)
        work._step = step
        return work.reduce_sync()

    selection = ChunkedRankFinder(Fractions((), (0.5,), (0,)), METHODS["linear"], FLOATS.dtype, 16)
    known = None
    for _ in range(selection.passes):
        known = selection.choose(known, run(functools.partial(selection.count, known)))
    return run(lambda recording, *_: selection.finish(known, (), recording))


def pixel_counts(values):
    key = gr.bins(values, 8, (gr.Param(-3.0), 5)), gr.among(INTEGERS % 9, [7, 2])
    return gr.reduce(values, ops.count, by=key)


def looked_up():
    table, gains = gr.asarray(FLOATS[:256]), gr.Param([1.0, 2.0])
    return gr.Map(texture(BYTES, "r8uint"), lambda v: table[v] * gains[v % 2], out="r32float")


def bytes_in_a_column():
    out = gr.asarray(np.zeros((len(BYTES), 3), np.uint8))
    gr.reduce(BYTES, ops.max, axis=1, out=out[:, 1])
    return out.numpy()[:, 1]


def volume():
    return make_layers(gr.default_device(), VOLUME, dimension="3d")


def last_runs():
    work = gr.Accumulate(buffer(FLOATS[:999]), ops.sum, window=20)
    return [work.reduce_sync() for _ in range(40)][-1]


def weighed_from_the_second_run():
    work = gr.Accumulate(IMAGE, ops.mean)
    work.run()
    work.source, work.weights = 5 * IMAGE, np.float32([3])
    return work


def label_sums_in_order():
    return gr.PrefixScan(LABELS, by=LABELS, dtype=np.int32).reduce_sync().ravel()[BY_LABEL]


CASES = _cases.CASES | {
    "long window": Case(
        lambda: gr.reduce(FLOATS[:9000], ops.max, window=5000, trailing=True)[4999:],
        in_windows(FLOATS[:9000], 5000, np.max),
    ),
    "large median filter": Case(lambda: median_filter(9), in_windows(PATCH, 9, np.median)),
    "weighted median filter": Case(
        lambda: median_filter(3, weights=np.ones_like(PATCH), method="inverted_cdf"),
        in_windows(PATCH, 3, np.median),
    ),
    "last runs": Case(last_runs, 20 * FLOATS[:999], ROUNDING),
    "best of regions": Case(
        lambda: gr.TopK(IMAGE, 3, regions=BOX).reduce_sync().values, -np.sort(-IN_BOX, None)[:3]
    ),
    "weighted median of regions": Case(
        lambda: gr.Quantiles(
            IMAGE, 0.5, regions=BOX, weights=np.ones_like(IMAGE), method="inverted_cdf"
        ),
        np.median(IN_BOX),
    ),
    "other operators": Case(
        lambda: gr.reduce(FLOATS, other_operators()), tuple(OTHER_OPERATORS.values()), ROUNDING
    ),
    "product": Case(lambda: gr.reduce(SIGNS, ops.prod), SIGNS.prod()),
    "exact sum": Case(lambda: gr.reduce(buffer(FLOATS), ops.fsum), math.fsum(DOUBLES)),
    "labelled exact sums": Case(
        lambda: gr.reduce(IMAGE, ops.fsum, by=LABELS)[3], math.fsum(IMAGE[LABELS == 3])
    ),
    "first and last": Case(
        lambda: gr.reduce(FLOATS, ops.fuse(a=ops.first, z=ops.last), skip=FLOATS[0]),
        FLOATS[[1, -1]],
    ),
    "labelled last": Case(lambda: gr.reduce(IMAGE, ops.last, by=LABELS)[3], IMAGE[LABELS == 3][-1]),
    "integer product": Case(lambda: gr.reduce(SIGNS.astype(np.int32), ops.prod), SIGNS.prod()),
    "norm": Case(lambda: gr.reduce(FLOATS, ops.norm), np.linalg.norm(DOUBLES), ROUNDING),
    "int32 stats": Case(lambda: gr.reduce(INTEGERS, ops.stats), stats_of(INTEGERS), ROUNDING),
    "float64 stats": Case(lambda: gr.reduce(DOUBLES, ops.stats), stats_of(FLOATS), 1e-9),
    "int64 sum": Case(lambda: gr.reduce(LONGS, ops.sum), LONGS.sum()),
    "uint8 sum": Case(lambda: gr.reduce(BYTES, ops.sum), BYTES.sum()),
    "float16 max": Case(lambda: gr.reduce(COLOURS, ops.max), COLOURS.max()),
    "components": Case(
        lambda: gr.ReduceBuffer(buffer(FLOATS), ops.min, components=3), FLOATS.reshape(-1, 3).min(0)
    ),
    "long blocks": Case(
        lambda: gr.ReduceBuffer(buffer(FLOATS), ops.sum, block_length=1024), DOUBLES.sum(), ROUNDING
    ),
    "masked": Case(
        lambda: gr.reduce(np.ma.masked_less(FLOATS, 0), ops.min), FLOATS[FLOATS >= 0].min()
    ),
    "two axes": Case(lambda: gr.reduce(BLOCKS, ops.max, axis=(0, 2)), BLOCKS.max((0, 2))),
    "column stats": Case(lambda: gr.reduce(IMAGE, ops.stats, axis=0), stats_of(IMAGE, 0), ROUNDING),
    "texture sum": Case(
        lambda: gr.reduce(texture(IMAGE, "r32float"), ops.sum), IMAGE.sum(), ROUNDING
    ),
    "texture stats": Case(
        lambda: gr.reduce(texture(IMAGE, "r32float"), ops.stats), stats_of(IMAGE), ROUNDING
    ),
    "raw bytes": Case(
        lambda: gr.reduce(texture(BYTES, "r8unorm"), ops.minmax, raw=True), (1, BYTES.max())
    ),
    "volume": Case(lambda: gr.reduce(volume(), ops.argmax), VOLUME.argmax()),
    "stats of four channels": Case(
        lambda: colours(gr.ReduceTexture, ops.stats), stats_of(COLOURS, (0, 1)), ROUNDING
    ),
    "weights and a mask": Case(
        lambda: gr.reduce(IMAGE, ops.mean, weights=BYTES, mask=LABELS > 9),
        np.average(IMAGE.astype(np.float64), weights=BYTES * (LABELS > 9)),
        ROUNDING,
    ),
    "texture rows into a texture": Case(
        lambda: gr.ReduceTexture(texture(IMAGE, "r32float"), ops.max, axis=1, out="r32float"),
        IMAGE.max(1),
    ),
    "labelled variance of bytes": Case(
        lambda: gr.reduce(BYTES, ops.var, by=LABELS),
        [BYTES[label == LABELS].var() for label in np.unique(LABELS)],
        ROUNDING,
    ),
    "labelled stats": Case(
        lambda: gr.reduce(texture(IMAGE, "r32float"), ops.stats, by=LABELS).min,
        for_each_label(np.min),
    ),
    "many labels": Case(
        lambda: gr.reduce(BYTES, ops.sum, by=LABELS * 999)[::999],
        np.bincount(LABELS.ravel(), BYTES.ravel()),
    ),
    "labelled means": Case(
        lambda: gr.reduce(IMAGE, ops.mean, by=LABELS),
        for_each_label(lambda x: x.mean(dtype=np.float64)),
        ROUNDING,
    ),
    "labelled counts": Case(
        lambda: gr.reduce(IMAGE, ops.count, by=LABELS), np.bincount(LABELS.ravel())
    ),
    "labelled argmax": Case(
        lambda: IMAGE.flat[gr.reduce(IMAGE, ops.argmax, by=LABELS)], for_each_label(np.max)
    ),
    "segments of rows, with offsets on the GPU": Case(
        lambda: gr.reduce(IMAGE, ops.max, segments=gr.asarray(np.int32([0, 1, 70, 600])), axis=1),
        np.maximum.reduceat(IMAGE, [0, 1, 70], 1),
    ),
    "weights from the second run on": Case(weighed_from_the_second_run, 4 * IMAGE, ROUNDING),
    "sum of a selection": Case(
        lambda: gr.reduce(gr.Select(INTEGERS, where=lambda x: x > 0), ops.sum),
        LONGS[LONGS > 0].sum(),
    ),
    "kernel on a strided view": Case(doubled_column, 2 * IMAGE[:, 7]),
    "labelled histograms": Case(
        lambda: gr.Histogram(IMAGE, 8, (-3, 5), by=LABELS).reduce_sync().counts[3],
        np.histogram(IMAGE[LABELS == 3], 8, (-3, 5))[0],
    ),
    "histograms of tiles": Case(
        lambda: (
            gr.Histogram(texture(IMAGE, "r32float"), 8, (-3, 5), tile_size=(100, 100))
            .reduce_sync()
            .counts[2, 3]
        ),
        np.histogram(TILES[2, 3], 8, (-3, 5))[0],
    ),
    "float64 histogram": Case(
        lambda: gr.Histogram(DOUBLES, 8, (-3, 5)), np.histogram(DOUBLES, 8, (-3, 5))
    ),
    "int64 median": Case(lambda: gr.Quantiles(LONGS, 0.5), np.median(LONGS)),
    "scan of columns": Case(lambda: gr.PrefixScan(gr.asarray(LABELS), axis=0), LABELS.cumsum(0)),
    "histogram with sums": Case(
        lambda: gr.Histogram(FLOATS, 64, (-3, 5), sums=True).reduce_sync().sums,
        np.histogram(FLOATS, 64, (-3, 5), weights=DOUBLES)[0],
        ROUNDING,
    ),
    "histogram of many bins": Case(
        lambda: gr.Histogram(FLOATS, 65536, (-3, 5)), np.histogram(FLOATS, 65536, (-3, 5))
    ),
    "histogram of integers": Case(lambda: gr.Histogram(INTEGERS, 100), np.histogram(LONGS, 100)),
    "histogram of channels": Case(
        lambda: colours(gr.Histogram, 4096, (0, 1)).reduce_sync().counts[0], COLOUR_BINS
    ),
    "shared selection": Case(shared_median, np.median(DOUBLES), 1e-6),
    "median of bytes": Case(lambda: gr.Quantiles(BYTES, 0.5), np.median(BYTES)),
    "many quantiles": Case(
        lambda: gr.Quantiles(FLOATS, np.arange(512) / 512, method="lower"),
        np.quantile(FLOATS, np.arange(512) / 512, method="lower"),
    ),
    "three quantiles": Case(
        lambda: gr.Quantiles(FLOATS, [0.1, 0.5, 0.9]), np.quantile(DOUBLES, [0.1, 0.5, 0.9]), 1e-6
    ),
    "medians of long rows": Case(
        lambda: gr.Quantiles(IMAGE.reshape(100, -1), 0.5, axis=1),
        np.median(IMAGE.reshape(100, -1), 1),
        1e-6,
    ),
    "labelled medians": Case(
        lambda: gr.Quantiles(IMAGE, 0.5, by=LABELS), for_each_label(np.median), 1e-6
    ),
    "weighted median": Case(
        lambda: gr.Quantiles(IMAGE, 0.5, method="inverted_cdf", weights=BYTES),
        np.quantile(IMAGE.ravel(), 0.5, method="inverted_cdf", weights=BYTES.ravel()),
    ),
    "select texels": Case(
        lambda: gr.Select(
            texture(COLOURS, "rgba16float"), source_component="rgba", where=lambda x: x > 0.5
        ),
        COLOURS[(COLOURS > 0.5).all(2)],
    ),
    "select indices": Case(
        lambda: gr.Select(BYTES, mask=LABELS > 9, indices=True), np.flatnonzero(LABELS > 9)
    ),
    "select by label": Case(lambda: gr.Select(IMAGE, by=LABELS, indices=True), BY_LABEL),
    "top k by radix selection": Case(
        lambda: gr.TopK(texture(IMAGE, "r32float"), 100, largest=False).reduce_sync().indices,
        np.argsort(IMAGE, None, "stable")[:100],
    ),
    "float64 top k": Case(lambda: gr.TopK(DOUBLES, 3).reduce_sync().values, -np.sort(-DOUBLES)[:3]),
    "top k of tiles": Case(
        lambda: gr.TopK(IMAGE, 3, tile_size=(100, 100)).reduce_sync().values,
        -np.sort(-TILES)[..., :3],
    ),
    "descending sort of texels": Case(
        lambda: gr.Sort(texture(IMAGE, "r32float"), descending=True), -np.sort(-IMAGE, None)
    ),
    "bytes along a chain": Case(
        lambda: gr.Map(gr.Sort(BYTES), lambda x: ~x), ~np.sort(BYTES, None)
    ),
    "float64 sort": Case(lambda: gr.Sort(DOUBLES), np.sort(DOUBLES)),
    "sort of masked columns": Case(
        lambda: gr.Sort(BYTES, axis=0, indices=True, mask=LABELS > 1).reduce_sync()[:300],
        np.argsort(np.where(LABELS > 1, BYTES, 255), 0, "stable")[:300],
    ),
    "distinct ids": Case(lambda: gr.Unique(IDS), np.unique(IDS, return_counts=True)),
    "widening scan": Case(lambda: gr.PrefixScan(INTEGERS), LONGS.cumsum()),
    "scan of float columns": Case(
        lambda: gr.PrefixScan(IMAGE, axis=0), IMAGE.cumsum(0, np.float64), ROUNDING
    ),
    "scan of segments": Case(
        lambda: gr.PrefixScan(FLOATS, ops.max, segments=OFFSETS),
        np.concatenate([np.maximum.accumulate(each) for each in np.split(FLOATS, OFFSETS[1:-1])]),
    ),
    "scan by label": Case(
        label_sums_in_order,
        np.concatenate([k * np.arange(1, n + 1) for k, n in enumerate(np.bincount(LABELS.flat))]),
    ),
    "scan of bytes": Case(
        lambda: gr.PrefixScan(buffer(BYTES), dtype="uint8"), BYTES.cumsum(dtype=np.uint8)
    ),
    "scan of floats": Case(lambda: gr.PrefixScan(buffer(FLOATS)), DOUBLES.cumsum(), ROUNDING),
    "scan of stats": Case(
        lambda: gr.PrefixScan(buffer(FLOATS), ops.stats).reduce_sync().min,
        np.minimum.accumulate(FLOATS),
    ),
    "WESL operator": Case(lambda: gr.reduce(INTEGERS, LAST_NONZERO), INTEGERS[-1]),
    "WESL operator along rows": Case(
        lambda: gr.reduce(INTEGERS.reshape(3, -1), LAST_NONZERO, axis=1),
        INTEGERS.reshape(3, -1)[:, -1],
    ),
    "WESL operator in a scan": Case(
        lambda: gr.PrefixScan(buffer(INTEGERS), LAST_NONZERO, dtype="int32"), INTEGERS
    ),
    "Python transform": Case(
        lambda: gr.reduce(FLOATS, ops.mean, transform=lambda x: math.log2(abs(x) + 1)),
        np.log2(abs(DOUBLES) + 1).mean(),
        ROUNDING,
    ),
    **{
        f"keys of {values.dtype}": Case(
            functools.partial(pixel_counts, values),
            np.transpose([np.histogram(values[k == INTEGERS % 9], 8, (-3, 5))[0] for k in (7, 2)]),
        )
        for values in (FLOATS, DOUBLES)
    },
    "keys from a function": Case(
        lambda: gr.reduce(BYTES, ops.count, by=lambda v: (v // 16, v % 16), groups=(16, 16)),
        np.bincount(BYTES.ravel(), minlength=256),
    ),
    "long vectors": Case(
        lambda: gr.reduce(gr.vectors(IMAGE.reshape(-1, 6)), ops.max, skip="nan"),
        IMAGE.reshape(-1, 6).max(0),
    ),
    "a plan's copy of a selection": Case(
        copied_by_a_plan, np.pad(FLOATS[FLOATS > 0], (0, np.sum(FLOATS <= 0)))
    ),
    "map through tables": Case(looked_up, FLOATS[BYTES] * (1 + BYTES % 2)),
    "out into a column": Case(bytes_in_a_column, BYTES.max(1)),
    "Python transform of float64": Case(
        lambda: gr.reduce(DOUBLES, ops.max, transform=lambda x: x * x - 1), (DOUBLES**2 - 1).max()
    ),
    "Python exact integers": Case(
        lambda: gr.reduce(INTEGERS, ops.max, transform=lambda x: int(x) * 3), 3 * LONGS.max()
    ),
    "Python bools": Case(
        lambda: gr.reduce(FLOATS > 4, gr.BinOp(combine=lambda a, b: a | b, identity=False)), True
    ),
}
