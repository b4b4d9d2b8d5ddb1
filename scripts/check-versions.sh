#!/usr/bin/env bash
# Runs the tests that lean most on other libraries, in a new environment in the folder $2.
# $1 is "newest", for the newest Python and dependencies, or "oldest", for the oldest that
# pyproject.toml allows. Further arguments go to pytest.
set -euo pipefail
end=$1 prefix=$2/$1
shift 2

tests=(tests/cli tests/tensors tests/ir tests/arrays/test_dask*.py)

# $1 says which Python. Further arguments go to pip.
install() {
    rm -rf "$prefix"
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
        "$1" pip &&
        "$prefix/bin/python" -m pip install --quiet --no-compile --only-binary=:all: "${@:2}" \
            --editable ".[cli,dask]" pytest pytest-xdist pyinstaller trio uvloop xarray
}

lowest_bounds() {
    .venv/bin/python - <<'PYTHON'
import tomllib

with open("pyproject.toml", "rb") as file:
    project = tomllib.load(file)["project"]
print("python" + project["requires-python"].removeprefix(">"))
extras = [project["optional-dependencies"][name] for name in ("tensors", "cli", "dask")]
for requirement in sum(extras, project["dependencies"]):
    if not requirement.startswith("gpureduce"):
        assert ">=" in requirement.partition(";")[0], f"{requirement} has no lower bound"
        print(requirement.replace(">=", "==", 1))
PYTHON
}

case $end in
newest)
    # For some weeks after a release of Python, some dependency has no wheel for it.
    install python ||
        install "python<$("$prefix/bin/python" -c 'import sys; print("%d.%d" % sys.version_info[:2])')"
    ;;
oldest)
    bounds=$(lowest_bounds)
    mapfile -t pins <<<"$bounds"
    install "${pins[@]}"
    # NumPy's own quantiles, and the event loops of rendercanvas.
    tests+=(tests/distribution/test_quantiles.py tests/reducers/test_readback.py)
    ;;
*)
    echo "give newest or oldest, not $end" >&2
    exit 2
    ;;
esac

echo "The $end versions: $("$prefix/bin/python" --version)," $("$prefix/bin/python" -m pip freeze --exclude-editable)
"$prefix/bin/python" -m pytest "${tests[@]}" "$@"
