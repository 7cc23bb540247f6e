# The JVM running the Java compiler on generated classes: many threads, and JIT code with a perf map.
source "$(dirname "$0")/common.sh"

record -e cpu-clock -c 50000 -g -- sh -c 'echo $$ >java.pid && exec "$@"' sh \
	java -XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit \
	"$recipes/Compile.java" "$(scaled 15)"
keep_jit_map java.pid
finish
