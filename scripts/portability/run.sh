#!/usr/bin/env bash
# Checks the library on stand-ins for other platforms. See docs/development.md.
#
#   run.sh                     every part
#   run.sh PART [ARGUMENT...]  one part, with these arguments for pytest in place of its own
set -euo pipefail
here=scripts/portability
stand_ins=${XDG_CACHE_HOME:-$HOME/.cache}/gpureduce/portability
mkdir -p "$stand_ins"
flock "$stand_ins" bash $here/set-up.sh "$stand_ins"

# The package as it is installed, with the kernels inside it.
project=$(mktemp -d)
as_root=sudo
[ "$(id -u)" = 0 ] && as_root=
trap '$as_root rm -rf "$project"' EXIT
cp -r gpureduce tests examples pyproject.toml "$project"
cp -r kernels "$project/gpureduce"

pytest=(-m pytest -q -rfEs --tb=short -p no:cacheprovider)
drivers=/usr/share/vulkan/icd.d

inside() {
    sh $here/inside.sh "$stand_ins" "$project" "$@"
}

on_vulkan() {
    inside WGPU_BACKEND_TYPE=Vulkan PYTHONPATH=/stand-ins/linux "$@"
}

# Wine turns DirectX 12 into Vulkan, for lavapipe. "n" picks Microsoft's own library over Wine's.
directx() {
    [ $# != 0 ] || set -- tests/portability/check_results.py $(marked directx) -m directx
    inside WGPU_BACKEND_TYPE=D3D12 VK_DRIVER_FILES=$drivers/lvp_icd.json \
        WINEPREFIX=/tmp/wine WINEDEBUG=-all WINEPATH='Z:\stand-ins\windows\Library\bin' \
        WINEDLLOVERRIDES='mscoree,mshtml,winedbg.exe=;d3dcompiler_47=n;ucrtbase=n,b' \
        PYTHONPATH='Z:\stand-ins\windows\packages' \
        xvfb-run wine /stand-ins/windows/python.exe "${pytest[@]}" "$@"
}

tint() {
    DAWN_FOLDER=$stand_ins/dawn .venv/bin/python "${pytest[@]}" tests/portability/check_tint.py "$@"
}

amd() {
    on_vulkan LD_PRELOAD=libamdgpu_noop_drm_shim.so AMDGPU_GPU_ID="$1" \
        VK_DRIVER_FILES=$drivers/radeon_icd.json RADV_DEBUG=shaderstats,nocache \
        python3 "${pytest[@]}" tests/portability/check_amd.py "${@:2}"
}

"$@"
