"""Random programs mean the same to Python, the interpreter and the device."""

import numpy as np
import pytest
from numpy.typing import NDArray

from gpureduce import ir
from tests.ir.programs import program
from tests.ir.support import LONG, awkward, on_both

TYPES = (np.int32, np.int32, np.uint32, np.float32)
ENTRY = """
def each(out, a, b, u, x):
    n = global_id.x
    first, second, third = f(a[n], b[n], u[n], x[n])
    out[3 * n], out[3 * n + 1], out[3 * n + 2] = first, second, third * 4 + math.isinf(third)
"""


@pytest.mark.parametrize("seed", range(600 if LONG else 16))
@pytest.mark.directx
def test_device_agrees_with_the_interpreter(seed):
    random = np.random.default_rng(seed)
    inputs = [random.choice(awkward(type), 32) for type in TYPES]
    text = program(seed)
    kernel = ir.from_python(text + ENTRY, *(NDArray[type] for type in (np.int32, *TYPES)))
    computed, interpreted = on_both(kernel, np.zeros((32, 3), np.int32), *inputs)
    np.testing.assert_array_equal(computed, interpreted, text)


def test_interpreter_agrees_with_python():
    for seed in range(3000 if LONG else 50):
        text, namespace = program(seed, tame=True), {"np": np}
        exec(text, namespace)
        kernel = ir.from_python(text, *TYPES)
        for a, b, quarters in np.random.default_rng(seed).integers(-20, 20, (4, 3)).tolist():
            arguments = a, b, 0, quarters / 4
            assert ir.interpret(kernel, *arguments) == namespace["f"](*arguments), text
