"""Integers that outgrow 32 bits, or lose their sign there, through real reducers and kernels."""

import math
import operator

import numpy as np
import pytest

import gpureduce as gr
from gpureduce import ops
from gpureduce.ir import global_id
from tests.ir.support import awkward, elementwise, pairs
from tests.python_ops.test_element_types import mapped
from tests.support import make_texture, random_values


def ends_and_more(rng, dtype):
    info = np.iinfo(dtype)
    return np.append(np.array([info.min, info.max, 0, 1, 2], dtype), random_values(rng, dtype, 50))


def built_up(x):
    total = 0
    for _ in range(3):
        total += x * x
    return total - 10


@pytest.mark.parametrize(
    ("dtype", "function"),
    [
        (np.uint16, lambda x: (x * x - 9, x**3, built_up(x), 1 << x % 60)),
        (np.int16, lambda x: (x * x * x, x << 20, 3 ** (x % 30), (x > 0) * 10**9 * 9)),
        (np.uint32, lambda x: (int(x) - 128, x - 1, -x // 7, x if x % 2 else -1)),
        (np.int32, lambda x: (int(x) * x, abs(int(x)), x + 2**40, int(x) - 1)),
    ],
)
def test_results_are_python_s(either_device, rng, dtype, function):
    values = ends_and_more(rng, dtype)
    got = mapped(values, function, either_device)
    assert got.tolist() == [list(function(x)) for x in values.tolist()]


def test_unsigned_elements_meet_signed_ones(plain_device, rng):
    a, b = pairs(ends_and_more(rng, np.uint32), ends_and_more(rng, np.int32))

    def function(a, b):
        return a * b, a % (b or 1), a + b, max(a, b) - min(a, b)

    both = gr.zip(a[:, None], b[:, None])
    got = gr.reduce(both, ops.max, axis=1, transform=function, device=plain_device)
    assert got.tolist() == [
        list(function(*each)) for each in zip(a.tolist(), b.tolist(), strict=True)
    ]


def test_a_difference_of_a_texel_s_channels_may_be_negative(plain_device, rng):
    image = random_values(rng, np.uint32, (5, 7, 2))
    texture = make_texture(plain_device, image)
    got = gr.reduce(texture, ops.min, source_component=lambda t: t.r - t.g)
    assert got == (image[..., 0].astype(int) - image[..., 1]).min()


def test_a_negative_identity_keeps_all_of_a_uint32(either_device):
    greatest, values = gr.BinOp(max, -1), np.uint32([5, 2**32 - 1, 2**31])
    assert gr.reduce(values, greatest, device=either_device) == 2**32 - 1
    assert gr.reduce(values[:0], greatest, device=either_device) == -1
    with pytest.raises(gr.ReduceError, match=r"lift=np\.int64"):
        gr.reduce(values.astype(np.uint64), greatest, device=either_device)


def test_an_index_beside_a_negative_identity_keeps_32_bits():
    last = gr.BinOp(max, -1, lift=lambda x, index: index if x > 0 else -1)
    found = gr.reduce(np.float32([1, 0, 1, 0]), last)
    assert (found, found.dtype) == (2, np.int32)


def test_what_combine_builds_up_from_exact_integers_is_exact(plain_device):
    squares = gr.BinOp(operator.add, 0, lift=lambda x: x * x, finish=lambda a: a - 9)
    assert gr.reduce(np.uint16([65535] * 3), squares, device=plain_device) == 3 * 65535**2 - 9
    assert gr.reduce(np.uint16([]), squares, device=plain_device) == -9
    total = gr.BinOp(operator.add, 0, lift=int)
    assert gr.reduce(np.int32([2**30] * 5), total, device=plain_device) == 5 * 2**30


def mixed(x):
    h = np.uint32(x) * 747796405 - 2891336453
    for _ in range(2):
        h = (h ^ h >> 15) * 2654435761 - (h << 6) + x
    return -h >> 3


@pytest.mark.parametrize("dtype", [np.uint8, np.uint32])
@np.errstate(over="ignore")
def test_a_hash_that_starts_from_np_uint32_wraps(rng, dtype):
    values = ends_and_more(rng, dtype)
    got = mapped(values, mixed)
    assert (got.dtype, got.tolist()) == (np.uint32, [mixed(x) for x in values])


@pytest.mark.parametrize(
    ("whole", "real"),
    [(np.int32, np.float32), (np.uint32, np.float32), (np.int64, np.float64)],
)
def test_integers_compare_exactly_with_floats(whole, real):
    def flags(a, b):
        return (a < b) + 2 * (a == b) + 4 * (b <= a) + 8 * (a != b) + 16 * (a > b)

    a, b = pairs(awkward(whole), np.append(awkward(real), awkward(whole).astype(real)))
    for got in elementwise(flags, a, b):
        assert got.tolist() == [flags(*each) for each in zip(a.tolist(), b.tolist(), strict=True)]


def test_a_rounded_float_that_meets_a_float_has_no_ends():
    def function(x):
        return x - math.floor(x), round(x * 8) / 8, int(x) > 3e9, np.int64(round(x)) % 1000

    values = np.float32([2.75, -2.75, 2**32, -(2**40)])
    assert mapped(values, function).tolist() == [list(function(x)) for x in values.tolist()]


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_rounded_float_is_exact_past_32_bits(either_device, dtype):
    def function(x):
        return int(x) // 1000, math.floor(x) * 3, round(x) % 1000, math.ceil(x) - 1

    values = np.array([2.5, -2.75, 2**31, 1.7e12, -3e17], dtype)
    got = gr.Map(values, function, device=either_device).reduce_sync()
    assert got.tolist() == [list(function(x)) for x in values.tolist()]


def test_a_kernel_s_numbers_are_as_exact_as_its_buffers(either_device):
    @gr.kernel
    def gaps(out, a, b, scale):
        out[global_id.x] = (a[global_id.x] - b[global_id.x]) * scale

    out = np.zeros(2)
    gaps(out, np.uint32([1, 2**32 - 1]), np.uint32([4, 0]), 0.1, device=either_device)
    assert out.tolist() == [-3 * 0.1, (2**32 - 1) * 0.1]


@pytest.mark.parametrize(("element", "count"), [("i4", "i8"), ("u4", "i8"), ("u4", "u8")])
def test_a_shift_by_a_count_of_64_bits_has_64_bits(element, count):
    values, counts = np.array([2**31 - 1, 3], element), np.array([7, 40], count)
    got = gr.Map(gr.zip(values, counts), lambda x, n: x << n).reduce_sync()
    np.testing.assert_array_equal(got, values << counts, strict=True)


@pytest.mark.parametrize("signed", ["i1", "i4"])
def test_a_uint64_that_meets_a_signed_integer_keeps_the_sign(signed):
    def mixed(a, b):
        return a + b, a - b, b - a, a * b, a // b, b // a, a % b, b % a, b**a

    first, second = [3, 5, 2], [-5, 33, -1]
    got = gr.Map(gr.zip(np.uint64(first), np.array(second, signed)), mixed).reduce_sync()
    assert got.dtype == np.int64
    assert got.tolist() == [list(each) for each in map(mixed, first, second)]


def test_a_choice_of_a_uint64_or_an_exact_product_keeps_the_top_bit():
    large, small = np.uint64([2**64 - 1, 5]), np.uint16([0, 60_000])
    got = gr.Map(gr.zip(large, small), lambda a, b: b * b * b if b else a).reduce_sync()
    assert got.tolist() == [2**64 - 1, 60_000**3]
