# ripgrep, with 8 KB stack dumps.
source "$(dirname "$0")/common.sh"

[ -x "$TOOLS/bin/rg" ] || (cd / && CARGO_PROFILE_RELEASE_DEBUG=2 RUSTFLAGS=$(system_linker) \
	cargo install --quiet --locked --root "$TOOLS" ripgrep@15.2.0)

record_megabytes 300 -e cpu-clock -c 200000 --call-graph dwarf,8192 -- sh -c '
	while :; do
		"$0" --no-ignore --line-number --ignore-case "\w+(error|type)\w*\(" "$1"
		"$0" --no-ignore --json --word-regexp "[A-Z][a-z]+Node" "$1"
		"$0" --no-ignore --only-matching --replace "\$2 \$1" "(\w+)\.(\w+) ===" "$1"
	done' "$TOOLS/bin/rg" "$(node_modules)"
finish
