# Scheduler tracepoints of two processes that wake each other through a pipe.
source "$(dirname "$0")/common.sh"

record -e sched:sched_switch,sched:sched_waking,sched:sched_stat_runtime,sched:sched_migrate_task -- \
	taskset --cpu-list 0 perf bench sched pipe --loop "$(scaled 200000)"
finish
