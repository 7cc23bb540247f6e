/* Frames of every shape, with no C library. Each function has one caller:
 *
 * _start -> main -> ordinary -> frameless
 *                -> leaves_early -> seldom
 *                -> large -> keeps_floats -> below_floats
 *                -> variable -> realigned -> clobbers -> below_clobbers
 *                -> uses_library -> (a stub) -> library_entry -> called_back
 *                -> raises -> (a signal) -> restorer -> handler -> in_handler
 *                -> above_untabled -> untabled -> below_untabled
 *                -> ends_in_call -> finish
 */
#include "system.h"

#define KEEP __attribute__((noipa))

volatile long sink;
volatile double real;

KEEP long frameless(long n)
{
#ifdef __s390x__ /* There, a leaf saves its caller's frame pointer in a floating-point register. */
	__asm__ volatile("lghi %%r11,0" : : : "r11");
#endif
	return n * 3 + sink;
}
#ifdef __s390x__
__attribute__((optimize("no-omit-frame-pointer")))
#endif
KEEP long ordinary(long n) { return frameless(n) + frameless(n + 1) + n; }

KEEP void seldom(void) { sink = 1; }
KEEP long leaves_early(long n)
{
	if (__builtin_expect(n > 0, 1))
		return n + sink;
	seldom();
	return n - sink;
}

KEEP void below_floats(void) { sink = 2; }
KEEP void keeps_floats(void)
{
	double a = real, b = real;
	below_floats();
	real = a * b;
}
KEEP long large(long n)
{
	volatile char bytes[1100];
	bytes[n] = 1;
	keeps_floats();
	return bytes[n];
}

/* Holds so many values across a call that it overwrites every register that its callers rely on. */
KEEP void below_clobbers(void) { sink = 3; }
KEEP void clobbers(void)
{
	long a = sink, b = sink, c = sink, d = sink, e = sink, f = sink, g = sink, h = sink, i = sink, j = sink;
	below_clobbers();
	sink = a, sink = b, sink = c, sink = d, sink = e, sink = f, sink = g, sink = h, sink = i, sink = j;
}
/* On x86 its table needs expressions. */
KEEP long realigned(long n)
{
	volatile char aligned[64] __attribute__((aligned(64))), bytes[n];
	aligned[0] = bytes[0] = 1;
	clobbers();
	return aligned[0] + bytes[0];
}
KEEP long variable(long n)
{
	volatile char bytes[n];
	bytes[0] = 1;
	return realigned(n) + bytes[0];
}

long library_entry(void (*function)(void));
KEEP void called_back(void) { sink = 4; }
KEEP void uses_library(void) { sink = library_entry(called_back); }

KEEP void in_handler(void) { sink = 5; }
KEEP void handler(void) { in_handler(), sink = 6; }
/* A leaf, so that its caller is only in the link register that the signal's frame holds. */
KEEP void raises(long pid) { system_call(KILL, pid, SIGUSR1, 0, 0), sink = 7; }

long untabled(void (*function)(void));
KEEP void below_untabled(void) { sink = 8; }
KEEP void above_untabled(void) { sink = untabled(below_untabled); }

KEEP __attribute__((noreturn)) void finish(void)
{
	for (;;)
		system_call(EXIT, 0, 0, 0, 0);
}
/* Its return address is past its end. */
KEEP void ends_in_call(void) { finish(); }

KEEP int main(void)
{
	ordinary(1), leaves_early(1), leaves_early(0), large(1), variable(24), uses_library(), uses_library();
	for (unsigned kind = 0; kind < sizeof actions / sizeof *actions; kind++) {
		system_call(SIGACTION, SIGUSR1, (long)&actions[kind], 0, 8);
		raises(system_call(GETPID, 0, 0, 0, 0));
	}
#ifdef HAS_FRAME_RECORDS
	above_untabled();
#endif
	ends_in_call();
	return 0;
}
