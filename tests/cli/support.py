import numpy as np
import pytest

RGB = ["red", "green", "blue"]
NAMES = {1: ["grey"], 2: ["grey", "alpha"], 3: RGB, 4: [*RGB, "alpha"]}


def assert_channels(outcome, pixels, names=None, notes=()):
    """The channels are the last axis. Each note is a part of one line on standard error."""
    assert (outcome.status, len(outcome.errors)) == (0, len(notes)), outcome.errors
    for line, note in zip(outcome.errors, notes, strict=True):
        assert note in line
    assert [row["name"] for row in outcome.json] == (names or NAMES[pixels.shape[-1]])
    for row, channel in zip(outcome.json, np.moveaxis(pixels, -1, 0), strict=True):
        exact = channel.astype(np.float64)
        assert (row["count"], row["min"], row["max"]) == (exact.size, exact.min(), exact.max())
        assert row["mean"] == pytest.approx(exact.mean(), abs=2e-6 * np.abs(exact).mean())
        assert row["std"] == pytest.approx(exact.std(), rel=1e-4)
