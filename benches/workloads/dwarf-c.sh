# SQLite, with 8 KB stack dumps.
source "$(dirname "$0")/common.sh"
source "$recipes/sqlite.sh"

record_megabytes 300 -e cpu-clock -c 200000 --call-graph dwarf,8192 -- "$TOOLS/sqlite-queries"
finish
