# Node.js running the TypeScript compiler: deep and varied frame-pointer stacks through JIT code.
source "$(dirname "$0")/common.sh"

export NODE_PATH=$(node_modules)
record_megabytes 860 -e cpu-clock -c 25000 -g -- sh -c 'echo $$ >node.pid && exec "$@"' sh \
	node --perf-basic-prof --interpreted-frames-native-stack --no-logfile-per-isolate --logfile=/dev/null \
	"$recipes/typescript.js"
keep_jit_map node.pid
finish
