#!/bin/sh
# On Debian or Ubuntu with no Vulkan driver, installs Mesa's, which also runs shaders on the CPU.
set -eu

command -v apt-get >/dev/null || exit 0

has_loader() { PATH="$PATH:/sbin" ldconfig -p | grep -q libvulkan.so.1; }
has_driver() {
    [ -n "${VK_DRIVER_FILES:-}" ] && return 0
    for manifest in /usr/share/vulkan/icd.d/*.json /etc/vulkan/icd.d/*.json; do
        [ -e "$manifest" ] && return 0
    done
    return 1
}
has_loader && has_driver && exit 0

echo "No Vulkan driver was found. Installing mesa-vulkan-drivers and libvulkan1."
as_root=sudo
[ "$(id -u)" = 0 ] && as_root=
$as_root apt-get update -qq
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq mesa-vulkan-drivers libvulkan1
