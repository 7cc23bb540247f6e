# perfdig's own unoptimised build, which has over 500 MB of debug information, with 8 KB stack dumps.
source "$(dirname "$0")/common.sh"

if [ ! -x "$TOOLS/perfdig-debug" ]; then
	build=$TOOLS/perfdig-debug-build
	(cd "$recipes/../.." && CARGO_BUILD_BUILD_DIR=$build CARGO_INCREMENTAL=0 CARGO_PROFILE_DEV_DEBUG=2 \
		RUSTFLAGS=$(system_linker) cargo build --locked --bin perfdig --target-dir "$build")
	mv "$build/debug/perfdig" "$TOOLS/perfdig-debug"
	rm -rf "$build"
fi

record_megabytes 40 -e cpu-clock -c 1000000 --call-graph dwarf,8192 -- sh -ec '
	while :; do
		"$0" report --stdio -i "$1"
		"$0" query -i "$1" "SELECT tid, count(*) AS n FROM samples GROUP BY tid ORDER BY n"
	done' "$TOOLS/perfdig-debug" "$recipes/../../testdata/demo/perf.data"
finish
