# The kernel's slab allocations and frees for processes that send each other messages.
source "$(dirname "$0")/common.sh"

record -e 'kmem:kmalloc,kmem:kfree,kmem:kmem_cache_alloc,kmem:kmem_cache_free' -- \
	perf bench sched messaging --group 1 --nr_loops "$(scaled 700)"
finish
