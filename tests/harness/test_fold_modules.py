"""The shaders of kernels/fold/, each run by itself."""

import numpy as np
import pytest

from gpureduce.gpu._code import library_module
from gpureduce.testing import run_compute
from tests.support import need_features, too_long_for_swiftshader

# A polynomial hash: any element that is lost, repeated or out of order changes it.
HASH = """alias Acc = vec2u;
    fn identity() -> Acc { return Acc(0, 1); }
    fn lift(x: u32, index: u32) -> Acc { return Acc(x, 31); }
    fn combine(a: Acc, b: Acc) -> Acc { return Acc(a.x * b.y + b.x, a.y * b.y); }"""
SUM = """alias Acc = vec2u;
    fn identity() -> Acc { return Acc(); }
    fn lift(x: u32, index: u32) -> Acc { return Acc(x, 1); }
    fn combine(a: Acc, b: Acc) -> Acc { return a + b; }"""
SHUFFLE = """import gpureduce::fold::{state::State, subgroup::shuffle_word};
    fn shuffle_down(by: u32, s: State) -> State {
        return State(vec2(shuffle_word(by, s[0].x), shuffle_word(by, s[0].y)));
    }"""
# An input that starts at its buffer's second word, and a selection that keeps all of it.
WORDS = """@buffer var<storage> values: array<u32>;
    alias Element = u32;
    const CHANNELS = 1u;
    fn enter(line: u32) {}
    fn fetch(coordinates: gpureduce::inputs::coordinates::Coordinates, together: bool) ->
    array<array<u32, 4>, 1> { let at = coordinates.x + 1u; return array(array(values[at.x],
    values[at.y], values[at.z], values[at.w]));
    }"""
EVERY = """fn is_selected(x: u32) -> bool { return true; }
    fn value(x: u32, channel: u32) -> u32 { return x; }"""
BUFFERS = """@buffer var<storage> values: array<u32>;
    @buffer var<storage, read_write> total: vec2u;"""
UNSIGNED = ["VALUE_INTEGER", "VALUE_UNSIGNED"]


def expected(op, values):
    if op is SUM:
        return [int(values.sum(dtype="u4")), len(values)]
    total = 0
    for value in values.tolist():
        total = (total * 31 + value) % 2**32
    return [total, pow(31, len(values), 2**32)]


def random_words(count):
    return np.random.default_rng(count).integers(0, 2**32, count, dtype="u4")


def run(source, op, flags, inputs, packages=(), **constants):
    named = {"op": op, **dict(packages)}
    return run_compute(
        source,
        conditions=dict.fromkeys(flags, True),
        constants={"CHANNELS": 1, **constants},
        packages={name: {"package.wesl": text} for name, text in named.items()},
        inputs=inputs,
    )["total"]


@pytest.mark.parametrize("threads", [1, 3, 17, 64, 255])
@pytest.mark.parametrize(
    ("op", "flags"),
    [(HASH, ["IN_ORDER"]), (SUM, []), (SUM, ["SUBGROUPS"])],
    ids=["order", "tree", "subgroups"],
)
@pytest.mark.subgroups
def test_a_workgroup_folds_every_thread_once(device, op, flags, threads):
    source = f"""import gpureduce::fold::state::State;
        import gpureduce::fold::workgroup::{{Thread, Workgroup, fold_workgroup}};
        {BUFFERS}
        @compute @workgroup_size(constants::THREADS) fn main(thread: Thread, group: Workgroup) {{
            let state = fold_workgroup(State(op::lift(values[thread.index], 0u)), thread, group);
            if thread.index == 0u {{ total = state[0]; }}
        }}"""
    if "SUBGROUPS" in flags:
        need_features(device, "subgroup")
        threads = max(16, threads // 16 * 16)  # some drivers miscount a partial subgroup
    values = random_words(threads)
    flags = flags + [f"THREADS_OVER_{n}" for n in (4, 16, 64) if threads > n]
    found = run(source, op, flags, {"values": values}, {"state_words": SHUFFLE}, THREADS=threads)
    assert found.tolist() == expected(op, values)


CASCADE = """import gpureduce::fold::{cascade, state::State};
    @buffer var<storage> values: array<gpureduce::element::Value>;
    @buffer var<storage, read_write> total: op::Acc;
    @compute @workgroup_size(1) fn main() {
        var states = cascade::empty_cascade();
        for (var i = 0u; i < arrayLength(&values); i++) {
            states = cascade::append(states, State(op::lift(values[i], i)));
        }
        total = cascade::total(states)[0];
    }"""


@pytest.mark.parametrize("count", [1, 8, 65, 512, 1100])
def test_a_cascade_keeps_the_order(count):
    values = random_words(count)
    assert run(CASCADE, HASH, UNSIGNED, {"values": values}).tolist() == expected(HASH, values)


def test_a_cascade_sums_floats_more_exactly_than_a_running_total():
    values = np.full(20_000, 0.1, "f4")
    exact = values.sum(dtype="f8")
    assert abs(np.cumsum(values)[-1] - exact) > 1e-5 * exact
    found = run(CASCADE, library_module("ops/sum.wesl"), [], {"values": values})
    assert abs(found - exact) < 1e-6 * exact


@pytest.mark.parametrize(
    ("op", "flags", "batch", "iterations"),
    [
        (HASH, ["IN_ORDER", "ONE_ITERATION"], 1, 1),
        (HASH, ["IN_ORDER", "BATCH_2", "BATCH_4"], 4, 3),
        (HASH, ["IN_ORDER", "BATCH_2", "MANY_ITERATIONS"], 2, 11),
        (SUM, ["BATCH_2", "BATCH_4", "BATCH_8"], 8, 2),
    ],
    ids=["one iteration", "some iterations", "many iterations", "any order"],
)
def test_the_threads_of_a_tile_fold_each_element_inside_it_once(
    device, op, flags, batch, iterations
):
    if batch == 8:
        too_long_for_swiftshader(device)
    threads = 4
    quads = threads * batch * iterations
    words = random_words(4 * quads)
    source = """import gpureduce::fold::{tile::fold_tile, workgroup::{Thread, Workgroup}};
        @buffer var<storage, read_write> total: vec2u;
        @compute @workgroup_size(constants::THREADS) fn main(thread: Thread, group: Workgroup) {
            let state = fold_tile(vec3u(), thread, group);
            if thread.index == 0u { total = state[0]; }
        }"""
    inputs = {
        "fold_job": {"iterations": iterations},
        "run": {"lead": 1, "length": len(words) - 3, "tile_quads": quads},
        "values": words,
    }
    packages = {
        "walk": library_module("walks/runs.wesl"),
        "source": WORDS,
        "selection": EVERY,
    }
    found = run(source, op, flags + UNSIGNED, inputs, packages, THREADS=threads, BATCH=batch)
    assert found.tolist() == expected(op, words[1:-2])
