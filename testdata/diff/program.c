/* Two builds for the tests of diff: `step` is called in one, and inlined into `outer` in the other. */
volatile int sink;

static STEP void step(void) { sink = sink * 3 + 1; }
__attribute__((noinline)) void outer(void) { sink = 7; step(); sink = 9; }
__attribute__((noinline)) void first(void) { sink = 1; }
__attribute__((noinline)) void second(void) { sink = 2; }
void _start(void) { for (;;) { outer(); first(); second(); } }
