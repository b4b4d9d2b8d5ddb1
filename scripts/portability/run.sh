#!/usr/bin/env bash
# Checks the library on stand-ins for other platforms. See docs/development.md.
#
#   run.sh                        everything
#   run.sh PLATFORM ARGUMENT...   pytest with these arguments, on one of the platforms in `on`
set -euo pipefail
here=scripts/portability
checks=tests/portability
stand_ins=${XDG_CACHE_HOME:-$HOME/.cache}/gpureduce/portability
mkdir -p "$stand_ins"
flock "$stand_ins" bash $here/set-up.sh "$stand_ins"

# The package as it is installed, with the kernels inside it.
project=$(mktemp -d)
trap 'rm -rf "$project"' EXIT
cp -r gpureduce tests examples pyproject.toml "$project"
cp -r kernels "$project/gpureduce"

inside() {
    sh $here/inside.sh "$stand_ins" "$project" PYTHONDONTWRITEBYTECODE=1 "$@"
}

on() {
    local pytest=(-m pytest -q -rfEs --tb=short -p no:cacheprovider "${@:2}")
    local drivers=/usr/share/vulkan/icd.d
    local vulkan=(WGPU_BACKEND_TYPE=Vulkan PYTHONPATH=/stand-ins/linux python3 "${pytest[@]}")
    case $1 in
    directx)
        # Wine turns DirectX 12 into Vulkan. "n" picks Microsoft's own library over Wine's.
        # The display has only a socket in the private /tmp, so runs cannot collide.
        # With -a, a server that fails to start is tried again.
        inside WGPU_BACKEND_TYPE=D3D12 VK_DRIVER_FILES=$drivers/lvp_icd.json \
            WINEPREFIX=/tmp/wine WINEDEBUG=-all WINEPATH='Z:\stand-ins\windows\Library\bin' \
            WINEDLLOVERRIDES='mscoree,mshtml,winedbg.exe=;d3dcompiler_47=n;ucrtbase=n,b' \
            PYTHONPATH='Z:\stand-ins\windows\packages' \
            xvfb-run -a -e /dev/stderr -n 4242 -s '-screen 0 640x480x24 -noreset -nolisten local' \
            wine /stand-ins/windows/python.exe "${pytest[@]}"
        ;;
    tint)
        DAWN_FOLDER=$stand_ins/dawn .venv/bin/python "${pytest[@]}"
        ;;
    renoir | navi21)
        inside LD_PRELOAD=libamdgpu_noop_drm_shim.so AMDGPU_GPU_ID="$1" \
            VK_DRIVER_FILES=$drivers/radeon_icd.json RADV_DEBUG=shaderstats,nocache "${vulkan[@]}"
        ;;
    4-lanes | 16-lanes)
        # Lavapipe's shader cache confuses the widths.
        inside LANES="${1%-*}" LP_NATIVE_VECTOR_WIDTH=$((32 * ${1%-*})) \
            MESA_SHADER_CACHE_DISABLE=true VK_DRIVER_FILES=$drivers/lvp_icd.json "${vulkan[@]}"
        ;;
    *)
        echo "$1 is not one of directx, tint, renoir, navi21, 4-lanes and 16-lanes" >&2
        return 2
        ;;
    esac
}

# Two of these run at once, so each prints only when it ends: all if it failed, else a summary.
part() {
    local log
    log=$(mktemp -p "$project")
    if on "$@" >"$log" 2>&1 </dev/null; then
        grep -aE '^SKIPPED|^[0-9]+ passed' "$log" | sed "s/^/$1: /"
    else
        sed "s/^/$1: /" "$log"
        touch "$project/failed"
    fi
}

# Only the files with the marker $1, since others import libraries that the stand-ins lack.
marked() {
    echo -m "$1"
    grep -rlw --include='*.py' "mark.$1" tests
}

if [ $# != 0 ]; then
    on "$@"
    exit
fi
# FXC takes about as long over the cases as all the other parts take together.
part directx $checks/check_results.py &
part directx $(marked directx)
part tint $checks/check_tint.py
for chip in renoir navi21; do part $chip $checks/check_amd.py; done
for width in 4-lanes 16-lanes; do part $width $(marked subgroups); done
wait $!
[ ! -e "$project/failed" ]
