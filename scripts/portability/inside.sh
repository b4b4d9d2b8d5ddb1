#!/bin/sh
# inside.sh STAND_INS PROJECT COMMAND...: runs a command in the stand-ins' Debian, from PROJECT.
# The namespaces keep its mounts private, and end its daemons along with it.
set -eu
as_root=sudo
[ "$(id -u)" = 0 ] && as_root=
exec $as_root unshare --mount --pid --fork --kill-child sh -euc '
    stand_ins=$1 project=$2 root=$1/debian
    shift 2
    mkdir -p "$root/stand-ins" "$root/project"
    mount --rbind /dev "$root/dev"
    mount -t proc proc "$root/proc"
    mount -t tmpfs tmpfs "$root/tmp"
    # X servers that start together would overwrite one keymap here.
    mount -t tmpfs tmpfs "$root/var/lib/xkb"
    mount --bind "$stand_ins" "$root/stand-ins"
    mount --bind "$project" "$root/project"
    chroot "$root" env -i -C /project PATH=/usr/sbin:/usr/bin HOME=/tmp XDG_RUNTIME_DIR=/tmp \
        LANG=C.UTF-8 "$@"
    exit  # Or the command could become process 1, for which xvfb-run hangs.
' inside "$@"
