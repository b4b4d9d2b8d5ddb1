#!/bin/sh
# Unpacks SwiftShader, a second Vulkan driver for the CPU, from Debian's Chromium into the folder $1.
# Prints the value for VK_DRIVER_FILES.
set -eu
cd "$1"
as_root=sudo
[ "$(id -u)" = 0 ] && as_root=
$as_root apt-get update -qq >&2
apt-get download -qq chromium-common >&2
dpkg -x chromium-common_*.deb swiftshader
ls "$PWD/swiftshader/usr/lib/chromium/vk_swiftshader_icd.json"
