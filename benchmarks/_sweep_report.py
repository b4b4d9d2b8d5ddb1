"""What a sweep prints: the default against the best shape, and a run against a saved one."""

from __future__ import annotations

import statistics

from benchmarks._sweep_results import DEFAULT, SETUP_FIELDS, Run, SavedRunError

# The most that the default may take, as a multiple of the best shape's time.
_GPU_TARGET, _CPU_TARGET = 1.05, 1.25
_GPU_NOISE, _CPU_NOISE = 1.05, 1.15


def _on_cpu(run: Run) -> bool:
    return run.setup["clock"] == "CPU time"


def summary(run: Run) -> str:
    target = _CPU_TARGET if _on_cpu(run) else _GPU_TARGET
    lines = [
        f"{run.setup['adapter']}; µs by {run.setup['clock']}",
        f"{'':<32}{'default':>12}{'best':>12}{'ratio':>7}  workgroup/block",
    ]
    for case, times in run.cases.items():
        best, ratio = times.best, times.default_ratio
        line = f"{case!s:<32}{times[DEFAULT]:>12,.2f}{times[best]:>12,.2f}{ratio:>7.3f}  {best}"
        lines.append(line + "  MISSED" * (ratio > target))
    worst = max(run.cases, key=lambda case: run.cases[case].default_ratio)
    met = sum(times.default_ratio <= target for times in run.cases.values())
    lines.append(
        f"default ÷ best ≤ {target} in {met} of {len(run.cases)} cases; "
        f"the worst is {run.cases[worst].default_ratio:.3f}, for {worst}"
    )
    return "\n".join(lines)


def comparison(run: Run, saved: Run) -> str:
    common = [case for case in run.cases if case in saved.cases]
    if not common:
        raise SavedRunError(
            "the saved run has none of these cases; choose its formats, sizes and operators, "
            f"such as {next(iter(saved.cases))}"
        )
    lines = [
        f"{field} differs: {run.setup[field]} now, {saved.setup[field]} in the saved run"
        for field in SETUP_FIELDS
        if run.setup[field] != saved.setup[field]
    ]
    lines.append(f"{'default shape, µs':<32}{'now':>12}{'saved':>12}{'ratio':>7}{'of best':>9}")
    noise, ratios = _CPU_NOISE if _on_cpu(run) else _GPU_NOISE, []
    for case in common:
        now, then = run.cases[case], saved.cases[case]
        ratios.append(ratio := now[DEFAULT] / then[DEFAULT])
        verdict = "  slower" if ratio > noise else "  faster" if ratio < 1 / noise else ""
        lines.append(
            f"{case!s:<32}{now[DEFAULT]:>12,.2f}{then[DEFAULT]:>12,.2f}{ratio:>7.3f}"
            f"{now[now.best] / then[then.best]:>9.3f}{verdict}"
        )
    lines.append(
        f"now ÷ saved is {statistics.geometric_mean(ratios):.3f} over {len(common)} cases; "
        f"{len(run.cases) - len(common)} are only in this run, "
        f"and {len(saved.cases) - len(common)} only in the saved one"
    )
    return "\n".join(lines)
