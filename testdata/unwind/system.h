/* What a C library would give program.c: its entry point, system calls, and the return from a signal handler.
 * Like the dynamic linker's and musl's, none of this assembly has an unwind table. */
#define FUNCTION(name, body) \
	__asm__(".text\n.balign 8\nnop\n.balign 8\n.globl " name "\n.type " name ",%function\n" name ":\n" body "\n.size " name ",.-" name);
#define SYSTEM_CALL(instruction, number, first, second, third, fourth, result) \
	static inline __attribute__((always_inline)) long system_call(long n, long a, long b, long c, long d) \
	{ \
		register long rn __asm__(number) = n, ra __asm__(first) = a, rb __asm__(second) = b; \
		register long rc __asm__(third) = c, rd __asm__(fourth) = d; \
		__asm__ volatile(instruction : "+r"(rn), "+r"(ra), "+r"(rb), "+r"(rc), "+r"(rd) : : "memory" CLOBBERS); \
		return result; \
	}
#define CLOBBERS

enum { SIGUSR1 = 10, SA_SIGINFO = 4, SA_RESTORER = 0x4000000 };
void handler(void), restorer(void), old_restorer(void), enter_handler(void);
struct action { void (*handler)(void); long flags; void (*restorer)(void); long mask[2]; };
#define NEW_ACTION {handler, SA_SIGINFO | SA_RESTORER, restorer}
#define OLD_ACTION {handler, SA_RESTORER, old_restorer}

#if defined __x86_64__
#define HAS_FRAME_RECORDS
#undef CLOBBERS
#define CLOBBERS , "rcx", "r11"
enum { EXIT = 60, GETPID = 39, KILL = 62, SIGACTION = 13 };
SYSTEM_CALL("syscall", "rax", "rdi", "rsi", "rdx", "r10", rn)
FUNCTION("_start", "xor %ebp,%ebp; call main; hlt")
FUNCTION("restorer", "mov $15,%rax; syscall")
static const struct action actions[] = {NEW_ACTION};

#elif defined __i386__
#define HAS_FRAME_RECORDS
enum { EXIT = 1, GETPID = 20, KILL = 37, SIGACTION = 174 };
SYSTEM_CALL("int $0x80", "eax", "ebx", "ecx", "edx", "esi", rn)
FUNCTION("_start", "xor %ebp,%ebp; call main; hlt")
FUNCTION("restorer", "mov $173,%eax; int $0x80")
FUNCTION("old_restorer", "pop %eax; mov $119,%eax; int $0x80")
static const struct action actions[] = {NEW_ACTION, OLD_ACTION};

#elif defined __aarch64__
#define HAS_FRAME_RECORDS
enum { EXIT = 93, GETPID = 172, KILL = 129, SIGACTION = 134 };
SYSTEM_CALL("svc 0", "x8", "x0", "x1", "x2", "x3", ra)
FUNCTION("_start", "mov x29,0; bl main; nop")
FUNCTION("restorer", "mov x8,139; svc 0")
static const struct action actions[] = {NEW_ACTION};

#elif defined __arm__
enum { EXIT = 1, GETPID = 20, KILL = 37, SIGACTION = 174 };
SYSTEM_CALL("svc 0", "r7", "r0", "r1", "r2", "r3", ra)
FUNCTION("_start", "bl main; nop")
FUNCTION("restorer", "mov r7,#173; svc 0")
FUNCTION("old_restorer", "mov r7,#119; svc 0")
static const struct action actions[] = {NEW_ACTION, OLD_ACTION};

#elif defined __s390x__
enum { EXIT = 1, GETPID = 20, KILL = 37, SIGACTION = 174 };
SYSTEM_CALL("svc 0", "r1", "r2", "r3", "r4", "r5", ra)
FUNCTION("_start", "aghi %r15,-160; brasl %r14,main; nopr")
FUNCTION("restorer", "svc 173")
FUNCTION("old_restorer", "svc 119")
static const struct action actions[] = {NEW_ACTION, OLD_ACTION};

#elif defined __riscv
#define HAS_FRAME_RECORDS
enum { EXIT = 93, GETPID = 172, KILL = 129, SIGACTION = 134 };
SYSTEM_CALL("ecall", "a7", "a0", "a1", "a2", "a3", ra)
FUNCTION("_start", "li s0,0; call main; nop")
FUNCTION("restorer", ".option push; .option norvc; li a7,139; ecall; .option pop")
/* A handler here always returns to the vdso, which is not part of the fixture. */
FUNCTION("enter_handler", "lla ra,restorer; j handler")
static const struct action actions[] = {{enter_handler, SA_SIGINFO}};

#elif defined __powerpc64__
enum { EXIT = 1, GETPID = 20, KILL = 37, SIGACTION = 173 };
SYSTEM_CALL("sc", "r0", "r3", "r4", "r5", "r6", ra)
FUNCTION("_start", "lis 2,.TOC.@ha; addi 2,2,.TOC.@l; stdu 1,-32(1); bl main; nop")
/* Only the vdso describes a signal's frame here. */
static const struct action actions[] = {};
#endif
