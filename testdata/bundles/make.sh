#!/usr/bin/env bash
# How version-1.perfdig was made, with perf's name for each of its samples in version-1.txt.
# Do not make it again: it is there to prove that a bundle which is already out in the world still opens.
#
# Usage, as root: unshare --mount --uts testdata/bundles/make.sh PATH/TO/perfdig
set -euo pipefail
perfdig=$(realpath "$1") here=$(realpath "$(dirname "$0")")
hostname demo
mount -t tmpfs none /opt
mkdir /opt/demo
cd /opt/demo
export HOME=/opt/demo
cp "$here/spin.c" .
cc -O1 -g -nostdlib -static -Wl,--build-id spin.c -o spin
perf record -q -e cpu-clock:u -F 499 -g --no-buildid ./spin
perf script -G -F ip,sym | awk '{ print $2 }' >"$here/version-1.txt"
"$perfdig" bundle create --sources -o "$here/version-1.perfdig"
