# Thousands of short compiler runs, compressed, with build ids in the mmap records as the newest perf writes them.
source "$(dirname "$0")/common.sh"

record -e cpu-clock -c 50000 -g -z --buildid-mmap -- bash -c '
	for ((run = 0; run < $1; run++)); do
		gcc -O$((run % 3)) -DWIDTH=$((run % 7 + 2)) -c "$2" -o /dev/null
	done' compile "$(scaled 1700)" "$recipes/unit.c"
finish
