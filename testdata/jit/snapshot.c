/* A library that dumps the stack of whoever loads it, as perf would, so that tests need no right to record.
 * It does so from a signal handler, into dumps.txt in the form that ../unwind/capture.py describes. */
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <ucontext.h>

#define MAX_DUMP 60000

static ucontext_t context;

static void write_sample(FILE *out)
{
#if defined __x86_64__
	static const int order[] = {REG_RAX, REG_RBX, REG_RCX, REG_RDX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_RIP,
	                            REG_R8, REG_R9, REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
	fprintf(out, "kernel x86_64 2 ff01ff\nsample %llx", context.uc_mcontext.gregs[REG_RIP]);
	for (unsigned i = 0; i < sizeof order / sizeof *order; i++)
		fprintf(out, "%c%llx", i ? ',' : ' ', context.uc_mcontext.gregs[order[i]]);
#define SP context.uc_mcontext.gregs[REG_RSP]
#elif defined __aarch64__
	fprintf(out, "kernel aarch64 2 1ffffffff\nsample %llx ", context.uc_mcontext.regs[30]);
	for (int i = 0; i < 31; i++)
		fprintf(out, "%llx,", context.uc_mcontext.regs[i]);
	fprintf(out, "%llx,%llx", context.uc_mcontext.sp, context.uc_mcontext.regs[30]);
#define SP context.uc_mcontext.sp
#endif
	fputc(' ', out);
}

__attribute__((noipa)) static void write_dump(void)
{
	FILE *out = fopen("dumps.txt", "w"), *maps = fopen("/proc/self/maps", "r");
	unsigned long start, end, offset, sp = SP, top = sp;
	char line[4096], rights[5], path[4096];
	while (fgets(line, sizeof line, maps)) {
		int fields = sscanf(line, "%lx-%lx %4s %lx %*s %*s %[^\n]", &start, &end, rights, &offset, path);
		if (start <= sp && sp < end)
			top = end < sp + MAX_DUMP ? end : sp + MAX_DUMP;
		if (rights[2] == 'x' && (fields == 4 || path[0] == '/'))
			fprintf(out, "map %lx %lx %lx  %s\n", start, end, offset, fields == 4 ? "//anon" : path);
	}
	write_sample(out);
	while (sp < top)
		fprintf(out, "%02x", *(unsigned char *)sp++);
	fclose(maps), fclose(out);
}

void take_snapshot(int signal_number)
{
	getcontext(&context);
	write_dump();
	signal(signal_number, SIG_DFL);
}

__attribute__((constructor)) void on_load(void)
{
	signal(SIGURG, take_snapshot);
	raise(SIGURG);
	__asm__(""); /* Not a tail call. */
}
