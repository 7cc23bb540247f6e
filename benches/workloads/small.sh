# About 2,000 samples of SQLite without stacks, at any scale: the cost of starting up.
source "$(dirname "$0")/common.sh"
source "$recipes/sqlite.sh"

record -e cpu-clock -c 250000 -- "$TOOLS/sqlite-queries" 9
finish
