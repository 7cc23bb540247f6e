# Shared by the recipes. The race runs each one in the folder that is to hold its files, with these variables:
#   TOOLS  a folder for downloads and builds, kept between runs
#   SCALE  the size of the workload; 1 is the standard one
# A recipe's one argument is the name of the recording to write.
set -euo pipefail
recipes=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
recording=$1
mkdir -p "$TOOLS"

# scaled N: N times SCALE, rounded up.
scaled() { awk -v n="$1" -v scale="$SCALE" 'BEGIN { printf "%d", n * scale + 0.999 }'; }

# record ARGS...: records into a temporary name, so that an interrupted recipe leaves no recording.
# The system's perf does it, because an older perf refuses the files of a newer one.
record() {
	rm -f "$recording.part"
	perf --buildid-dir "$TOOLS/build-ids" record --quiet --mmap-pages 16M --output "$recording.part" "$@" >/dev/null
}

# record_megabytes N ARGS...: records a command that never ends, until the file has N megabytes times SCALE.
record_megabytes() {
	# perf ends the command with SIGTERM and then passes that signal on as its own exit status.
	record --max-size "$(scaled $(($1 * 1024)))K" "${@:2}" || [ $? = 143 ]
}

finish() { mv "$recording.part" "$recording"; }

# crate_source NAME VERSION: prints the folder that holds a crate's source.
crate_source() {
	(cd / && cargo info --quiet "$1@$2" >/dev/null)
	local found=("${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/"$1-$2")
	echo "${found[0]}"
}

sqlite_source() { echo "$(crate_source libsqlite3-sys 0.41.0)/sqlite3"; }

# Prints the folder that holds the TypeScript compiler and two libraries that ship their TypeScript source.
node_modules() {
	[ -d "$TOOLS/npm/node_modules" ] ||
		npm install --silent --ignore-scripts --prefix "$TOOLS/npm" typescript@5.9.3 rxjs@7.8.2 zod@3.25.76 >&2
	echo "$TOOLS/npm/node_modules"
}

# Prints the flag that keeps rustc from linking with lld, its default on x86_64. perf cannot unwind what lld has
# linked, and would win the race by giving up.
system_linker() { [ "$(uname -m)" != x86_64 ] || echo -Clinker-features=-lld; }

# keep_jit_map PIDFILE: perf looks for a process's map in /tmp only. The race restores it from this copy.
keep_jit_map() {
	cp "/tmp/perf-$(cat "$1").map" .
	rm "$1"
}
