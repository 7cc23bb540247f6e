/* Programs for measuring the accuracy of `perfdig diff`: workload SHAPE SCALE TARGET
 *
 * All shapes do the same kinds of work, which load a processor in different ways. SCALE multiplies all of it, and
 * TARGET the work of `target` alone.
 *   loop     every function in turn, many times over
 *   phases   each function once, for a long time
 *   bursts   two threads take requests of random kinds, and now and then stop to collect garbage
 *   cache    as loop, but `chase` walks a megabyte, so its real cost depends on who else uses the cache */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define WORK static __attribute__((noipa)) void
#define ROUNDS 200
#define LINKS (1 << 18)
#define HEAP (1 << 20)

static _Thread_local uint64_t state = 88172645463325252u;
static _Thread_local volatile uint64_t sink;
static uint32_t links[LINKS];
static uint32_t used_links = 1 << 12;
static double scale, target_scale;

static inline uint64_t next(void) { state ^= state << 13; state ^= state >> 7; return state ^= state << 17; }

WORK target(long n) { for (n *= 30 * target_scale; n > 0; n--) sink = next() * 31 % 1009; }
WORK hash(long n) { uint64_t h = 1; for (n *= 150; n > 0; n--) h = (h ^ n) * 1099511628211u; sink = h; }
WORK chase(long n) { uint32_t at = next() % used_links; for (n *= 36; n > 0; n--) at = links[at]; sink = at; }
WORK branch(long n) { for (n *= 12; n > 0; n--) if (next() & 1) sink = n; else if (next() & 2) sink += 3; }
WORK divide(long n) { double x = 1.5; for (n *= 15; n > 0; n--) x = (x + n / x) / 2; sink = x; }
WORK format(long n) { char text[64]; for (n /= 2; n > 0; n--) sink = snprintf(text, 64, "%ld %g", n, n / 7.0); }
WORK allocate(long n) { for (n *= 2; n > 0; n--) { void *block = malloc(next() % 4000); sink = (uintptr_t)block; free(block); } }

static int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

WORK sort(long n)
{
	int values[32];
	for (n /= 12; n > 0; n--) {
		for (int i = 0; i < 32; i++) values[i] = next() % 1000;
		qsort(values, 32, sizeof *values, compare);
	}
}

WORK collect(void)
{
	char *heap = mmap(NULL, HEAP, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (heap == MAP_FAILED) exit(1);
	for (long i = 0; i < HEAP; i += 2) heap[i] = next();
	munmap(heap, HEAP);
}

static void (*const steps[])(long) = {hash, chase, target, branch, sort, divide, format, allocate};
#define STEPS (sizeof steps / sizeof *steps)

/* The requests differ from run to run, as those of a server under test do. */
static void *serve(void *seed)
{
	unsigned dice = (uintptr_t)seed;
	for (int round = 0; round < ROUNDS / 2; round++) {
		int first = rand_r(&dice) % STEPS;
		for (unsigned step = 0; step < STEPS; step++) steps[(first + step) % STEPS](1000 * scale);
		if (rand_r(&dice) % 400 < 20 * scale) collect();
	}
	return NULL;
}

int main(int argc, char **argv)
{
	if (argc != 4) return 2;
	scale = atof(argv[2]), target_scale = atof(argv[3]);
	if (!strcmp(argv[1], "cache")) used_links = LINKS;
	for (uint32_t i = 0; i < used_links; i++) links[i] = (i * 40505u + 12345) % used_links;
	if (!strcmp(argv[1], "bursts")) {
		struct timespec now;
		pthread_t other;
		clock_gettime(CLOCK_REALTIME, &now);
		if (pthread_create(&other, NULL, serve, (void *)now.tv_nsec)) return 1;
		serve((void *)(now.tv_nsec + 1));
		return pthread_join(other, NULL);
	}
	int rounds = strcmp(argv[1], "phases") ? ROUNDS : 1;
	for (int round = 0; round < rounds; round++)
		for (unsigned step = 0; step < STEPS; step++) steps[step](1000 * scale * ROUNDS / rounds);
	return 0;
}
