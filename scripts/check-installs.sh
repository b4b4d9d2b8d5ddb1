#!/bin/sh
# Installs the wheel, the sdist and the git URL in turn, with no extras, into a new environment in
# the folder $1, and runs the README's example from there.
set -eu
checkout=$PWD
.venv/bin/python -m build --quiet --outdir "$1/dist" . >"$1/build.log" 2>&1 || { cat "$1/build.log"; exit 1; }
python3 -m venv "$1/venv"
sed -n '/^```python$/,/^```$/{/^```$/q;/^```/!p;}' README.md >"$1/example.py"
cd "$1"

for package in dist/*.whl dist/*.tar.gz "git+file://$checkout"; do
    venv/bin/python -m pip install --quiet --disable-pip-version-check --no-compile "$package"
    printed=$(venv/bin/python example.py)
    echo "$package: $printed"
    [ -n "$printed" ]
    venv/bin/python -m pip uninstall --quiet --yes gpureduce
done
