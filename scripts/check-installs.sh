#!/bin/sh
# Installs the wheel, the sdist and the git URL in turn, with no extras, into a new environment in
# the folder $1, and runs the README's example from there. Then it runs the example on the oldest
# dependencies that pyproject.toml allows.
set -eu
checkout=$PWD
.venv/bin/python -m build --quiet --outdir "$1/dist" . >"$1/build.log" 2>&1 || { cat "$1/build.log"; exit 1; }
python3 -m venv "$1/venv"
sed -n '/^```python$/,/^```$/{/^```$/q;/^```/!p;}' README.md >"$1/example.py"
.venv/bin/python >"$1/lowest-bounds.txt" <<'PYTHON'
import tomllib

with open("pyproject.toml", "rb") as file:
    for requirement in tomllib.load(file)["project"]["dependencies"]:
        assert ">=" in requirement, f"{requirement} has no lower bound"
        print(requirement.replace(">=", "=="))
PYTHON
cd "$1"

run_example_on() {
    venv/bin/python -m pip install --quiet --disable-pip-version-check --no-compile "$@"
    printed=$(venv/bin/python example.py)
    echo "$*: $printed"
    [ -n "$printed" ]
    venv/bin/python -m pip uninstall --quiet --yes gpureduce
}

for package in dist/*.whl dist/*.tar.gz "git+file://$checkout"; do
    run_example_on "$package"
done
run_example_on dist/*.whl --requirement lowest-bounds.txt
