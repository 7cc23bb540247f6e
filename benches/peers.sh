#!/usr/bin/env bash
# Prints the path of one of the race's peers, after installing it if need be.
# Usage: peers.sh TOOLS_FOLDER NAME
set -euo pipefail
tools=$1

from_debian() {
	[ "$(id -u)" = 0 ] || { echo "run: sudo apt-get install $1" >&2 && exit 1; }
	apt-get install --yes --no-install-recommends "$1" >&2
}

# from_crate CRATE@VERSION PROGRAM
from_crate() {
	[ -x "$tools/bin/$2" ] || (cd / && cargo install --quiet --locked --root "$tools" "$1")
}

# Debian unstable's perf is unpacked with its own libraries and started through its own loader,
# which leaves the system's perf as it is.
unpack_newest_perf() {
	local root=$tools/debian-unstable
	local libraries=$root/usr/lib/$(uname -m)-linux-gnu
	command -v mmdebstrap >/dev/null || from_debian mmdebstrap
	rm -rf "$root"
	mmdebstrap --quiet --variant=extract --include=linux-perf --aptopt='Acquire::Check-Date "false"' sid "$root" >&2
	printf '#!/bin/sh\nexec "%s" --library-path "%s" "%s" "$@"\n' \
		"$libraries"/ld-linux* "$libraries" "$root/usr/bin/perf" >"$tools/newest-perf"
	chmod +x "$tools/newest-perf"
}

mkdir -p "$tools"
case $2 in
perf)
	command -v perf >/dev/null || from_debian linux-perf
	command -v perf
	;;
newest-perf)
	[ -x "$tools/newest-perf" ] || unpack_newest_perf
	echo "$tools/newest-perf"
	;;
inferno)
	from_crate inferno@0.12.8 inferno-flamegraph
	echo "$tools/bin/inferno" # the prefix of its programs' names
	;;
samply)
	from_crate samply@0.13.1 samply
	echo "$tools/bin/samply"
	;;
hotspot)
	parser=/usr/lib/$(uname -m)-linux-gnu/libexec/hotspot-perfparser
	[ -x "$parser" ] || from_debian hotspot
	echo "$parser"
	;;
*) echo "no peer is called $2" >&2 && exit 2 ;;
esac
