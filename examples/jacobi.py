"""Steady heat in a plate with one hot edge, by Jacobi iteration, checked against NumPy.

The whole solver is one plan. It waits for the GPU only every 100 steps, to log the residual and to
see whether it has converged.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import gpureduce as gr
from gpureduce import ops
from gpureduce.ir import global_id

SIZE = 64
MOST_REPORTS, STEPS_PER_REPORT, TOLERANCE = 50, 100, 0.02

Field = NDArray[np.float32]


@gr.kernel
def relax(old: Field, new: Field, change: Field) -> None:
    """One thread for each inner point. The edges keep their temperatures."""
    at = (global_id.y + 1) * SIZE + global_id.x + 1
    new[at] = 0.25 * (old[at - 1] + old[at + 1] + old[at - SIZE] + old[at + SIZE])
    change[at] = new[at] - old[at]


def solve_on_gpu(start: Field) -> Field:
    plate, change = gr.asarray(start), gr.asarray(np.zeros_like(start))
    residual: Any = gr.ReduceBuffer(change, ops.absmax)

    plan = gr.Plan(on_output=lambda text: print(text, end=""))
    plan.tic()
    with plan.loop(MOST_REPORTS, until=lambda: residual < TOLERANCE) as report:
        with plan.loop(STEPS_PER_REPORT):
            plan.kernel(relax, plate, plate, change, threads=(SIZE - 2, SIZE - 2), copy_back=True)
        plan.run(residual)
        plan.emit("step %4d  residual %.3e", (report + 1) * STEPS_PER_REPORT, residual)
    plan.toc(print=True)
    plan.display("centre", plate[SIZE // 2, SIZE // 2])

    if error := plan.execute_sync().error:
        raise error
    return plate.numpy()


def solve_with_numpy(start: Field) -> Field:
    u = start.copy()
    for step in range(1, MOST_REPORTS * STEPS_PER_REPORT + 1):
        before = u.copy()
        u[1:-1, 1:-1] = 0.25 * (u[1:-1, :-2] + u[1:-1, 2:] + u[:-2, 1:-1] + u[2:, 1:-1])
        if step % STEPS_PER_REPORT == 0 and np.abs(u - before).max() < TOLERANCE:
            break
    return u


def main() -> None:
    start = np.zeros((SIZE, SIZE), np.float32)
    start[0] = 100
    got, want = solve_on_gpu(start), solve_with_numpy(start)
    print(f"largest difference from NumPy: {np.abs(got - want).max():.1e}")
    np.testing.assert_allclose(got, want, atol=1e-3)


if __name__ == "__main__":
    main()
