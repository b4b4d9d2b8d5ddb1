"""NumPy's answers, and the values that are hard to get right."""

import numpy as np

F32 = np.finfo(np.float32)


def assert_counted(got, values):
    """The counts are NumPy's for the edges returned."""
    values = np.ma.compressed(values)
    # Widening is exact, and makes NumPy compare with the edges as they are.
    values = values.astype(got.edges.dtype)
    want, _ = np.histogram(values[~np.isnan(values)], got.edges)
    assert got.counts.dtype == np.int64
    np.testing.assert_array_equal(got.counts, want)


def assert_quantiles(got, values, q, method="linear"):
    values = np.ma.compressed(values)
    floats = values.astype(np.float64)
    with np.errstate(invalid="ignore", over="ignore"):
        want = np.quantile(floats, q, method=method)
        if method == "linear":
            # Beside an infinity np.quantile often gives NaN, where np.median has the right answer.
            low, high = (np.quantile(floats, q, method=side) for side in ("lower", "higher"))
            want = np.where(np.isnan(want), np.where(low == high, low, low + high), want)
    assert np.shape(got) == np.shape(want)
    if got.dtype.kind == "f":
        want = want.astype(got.dtype)
    elif values.dtype.kind in "iu":
        want = np.quantile(values, q, method=method)
    np.testing.assert_array_equal(got, want)


def any_bits(rng, dtype, count):
    """Finite floats of every magnitude, subnormals included."""
    values = rng.integers(0, 256, count * np.dtype(dtype).itemsize, np.uint8).view(dtype)
    with np.errstate(invalid="ignore"):
        return values[np.isfinite(values)]


def around(edges, dtype):
    """The values on each edge, and next to it."""
    if np.dtype(dtype).kind == "f":
        with np.errstate(over="ignore"):
            return np.concatenate([edges, *(np.nextafter(edges, to) for to in (-np.inf, np.inf))])
    limits = np.iinfo(dtype)
    near = np.floor(edges)[:, None] + [-1, 0, 1]
    return near.clip(limits.min, limits.max).astype(dtype).ravel()
