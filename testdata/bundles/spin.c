// Spends three quarters of its time in `heavy`, and needs no C library. For x86-64.
static volatile long sink;

__attribute__((noinline)) void heavy(void) { for (long i = 0; i < 60000000; i++) sink += i; }
__attribute__((noinline)) void light(void) { for (long i = 0; i < 20000000; i++) sink += i; }

void _start(void) {
	heavy();
	light();
	__asm__ volatile("syscall" : : "a"(60), "D"(0));
}
