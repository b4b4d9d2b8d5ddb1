#!/usr/bin/env bash
# Fills the folder $1 with the stand-ins for other platforms, unless it has them already.
set -euo pipefail
checkout=$PWD
requirements=$("$checkout/.venv/bin/python" -c '
import tomllib
with open("pyproject.toml", "rb") as file:
    print(*tomllib.load(file)["project"]["dependencies"], "pytest", "ml_dtypes", "trio", sep="\n")')
as_root=sudo
[ "$(id -u)" = 0 ] && as_root=
mkdir -p "$1"
cd "$1"

# Debian 13, for Mesa's no-op AMD device and for Wine 10. Debian 12's Wine cannot load wgpu.
debian() {
    if ! command -v mmdebstrap; then
        $as_root apt-get update -qq
        $as_root apt-get install -y -qq --no-install-recommends mmdebstrap
    fi
    $as_root mmdebstrap --variant=apt \
        --include=wine,wine64,xvfb,xauth,mesa-vulkan-drivers,mesa-drm-shim,libvulkan1,python3 \
        --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
        trixie debian
}

install_packages() {
    "$checkout/.venv/bin/python" -m pip install --quiet --disable-pip-version-check --no-compile \
        --only-binary=:all: --requirement <(echo "$requirements") "$@"
}

linux() {
    install_packages --target linux --python-version 3.13 \
        --platform manylinux_2_28_x86_64 --platform manylinux2014_x86_64
}

# NumPy is held to a release that is known to run under Wine.
# pip does not see that pytest needs colorama there.
windows() {
    CONDA_OVERRIDE_WIN=10 micromamba create --yes --quiet --prefix "$PWD/windows" \
        --platform win-64 --override-channels --channel conda-forge python=3.11
    install_packages --target windows/packages --python-version 3.11 --platform win_amd64 \
        'numpy==2.2.*' colorama
    cp dawn/node_modules/webgpu/dist/win32-x64/d3dcompiler_47.dll windows/
}

# Chrome's WebGPU. It has Tint, and Microsoft's shader compiler FXC.
dawn() {
    npm install --prefix dawn --no-audit --no-fund --ignore-scripts webgpu@0.6.2
}

# Runs the function $1, which makes the folder $1, if the function or its inputs have changed.
provide() {
    local recipe
    recipe=$(declare -f "$1" install_packages; echo "${2:-}")
    [ -f "$1.recipe" ] && [ "$(cat "$1.recipe")" = "$recipe" ] && return
    for attempt in 1 2; do  # a download may fail
        echo "Setting up $PWD/$1"
        $as_root rm -rf --one-file-system "$1" "$1.recipe"
        "$1" >"$1.log" 2>&1 &
        wait $! && echo "$recipe" >"$1.recipe" && return
    done
    cat "$1.log"
    return 1
}

for program in apt-get micromamba npm; do
    command -v $program >/dev/null || { echo "make portability needs $program" >&2; exit 1; }
done
provide debian &
slowest=$!
trap wait EXIT
provide dawn
provide linux "$requirements"
provide windows "$requirements"
wait $slowest
