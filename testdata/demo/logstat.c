/* logstat: makes up a web server's log, then finds the busiest page and the 99th percentile of latency.
 *
 * Usage: logstat [BATCHES [WORKERS]]
 *
 * It is freestanding (aarch64 Linux), so the binary holds this file's code and nothing else.
 */
#ifndef BUCKETS
#define BUCKETS 512
#endif
#define PAGES 2000
#define LINES 3000
#define APART __attribute__((noipa))

struct text { const char *start, *end; };
struct request { struct text path; unsigned status, micros; };
struct page { struct text path; unsigned hits; struct page *next; };

static char log_text[LINES * 64];
static struct page pages[PAGES], *buckets[BUCKETS];
static unsigned page_count, latencies[LINES], scratch[LINES];
static unsigned long seed = 1;

static inline unsigned random_below(unsigned limit) {
    seed = seed * 6364136223846793005ul + 1442695040888963407ul;
    return (seed >> 33) % limit;
}

static inline char *put_text(char *out, const char *text) {
    while (*text) *out++ = *text++;
    return out;
}

APART static char *put_number(char *out, unsigned number) {
    char digits[10];
    int count = 0;
    do digits[count++] = '0' + number % 10; while (number /= 10);
    while (count) *out++ = digits[--count];
    return out;
}

APART static struct text generate_log(void) {
    char *out = log_text;
    for (int line = 0; line < LINES; line++) {
        out = put_number(put_text(out, "GET /products/"), random_below(PAGES));
        out = put_text(out, random_below(20) ? " 200 " : " 404 ");
        out = put_text(put_number(out, 100 + random_below(300) * random_below(300)), "\n");
    }
    return (struct text){log_text, out};
}

APART static struct text next_field(struct text *rest) {
    const char *start = rest->start, *end = start;
    while (*end != ' ' && *end != '\n') end++;
    rest->start = end + 1;
    return (struct text){start, end};
}

APART static unsigned parse_number(struct text field) {
    unsigned number = 0;
    for (const char *digit = field.start; digit < field.end; digit++) number = number * 10 + (*digit - '0');
    return number;
}

APART static void parse_request(struct text *rest, struct request *request) {
    next_field(rest);
    request->path = next_field(rest);
    request->status = parse_number(next_field(rest));
    request->micros = parse_number(next_field(rest));
}

static inline unsigned hash_text(struct text text) {
    unsigned hash = 2166136261u;
    for (const char *byte = text.start; byte < text.end; byte++) hash = (hash ^ *byte) * 16777619u;
    return hash;
}

static inline int same_text(struct text a, struct text b) {
    if (a.end - a.start != b.end - b.start) return 0;
    while (a.start < a.end)
        if (*a.start++ != *b.start++) return 0;
    return 1;
}

APART static struct page *find_page(struct text path) {
    struct page **bucket = &buckets[hash_text(path) % BUCKETS];
    for (struct page *page = *bucket; page; page = page->next)
        if (same_text(page->path, path)) return page;
    pages[page_count] = (struct page){path, 0, *bucket};
    return *bucket = &pages[page_count++];
}

/* Returns the hits of the busiest page. */
APART static unsigned count_requests(struct text log) {
    unsigned most = 0;
    page_count = 0;
    for (int bucket = 0; bucket < BUCKETS; bucket++) buckets[bucket] = 0;
    for (int line = 0; log.start < log.end; line++) {
        struct request request;
        parse_request(&log, &request);
        latencies[line] = request.micros;
        unsigned hits = request.status == 200 ? ++find_page(request.path)->hits : 0;
        if (hits > most) most = hits;
    }
    return most;
}

APART static void merge(unsigned *values, int middle, int count) {
    for (int out = 0, left = 0, right = middle; out < count; out++)
        scratch[out] = right == count || (left < middle && values[left] <= values[right]) ? values[left++] : values[right++];
    for (int i = 0; i < count; i++) values[i] = scratch[i];
}

APART static void sort_latencies(unsigned *values, int count) {
    for (int width = 1; width < count; width *= 2)
        for (int start = 0; start + width < count; start += 2 * width)
            merge(values + start, width, count - start < 2 * width ? count - start : 2 * width);
}

APART static unsigned percentile(int percent) {
    sort_latencies(latencies, LINES);
    return latencies[LINES * percent / 100];
}

static inline long system_call(long number, long a, long b, long c) {
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = 0;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "memory");
    return x0;
}
enum { WRITE = 64, CLONE = 220, WAIT4 = 260, SIGCHLD = 17 };

APART static void process_batch(void) {
    char line[64];
    char *out = put_number(put_text(line, "busiest page: "), count_requests(generate_log()));
    out = put_text(put_number(put_text(out, " hits, p99: "), percentile(99)), " us\n");
    system_call(WRITE, 1, (long)line, out - line);
}

static unsigned argument(const char *start) {
    const char *end = start;
    while (*end) end++;
    return parse_number((struct text){start, end});
}

APART int main(int argc, char **argv) {
    unsigned batches = argc > 1 ? argument(argv[1]) : 100, workers = argc > 2 ? argument(argv[2]) : 1;
    while (--workers && system_call(CLONE, SIGCHLD, 0, 0) > 0) seed++;
    while (batches--) process_batch();
    while (system_call(WAIT4, -1, 0, 0) > 0) {}
    return 0;
}

__asm__(".text\n.globl _start\n.type _start, %function\n_start:\n"
        ".cfi_startproc\n.cfi_undefined x30\n"
        "mov x29, 0\nldr x0, [sp]\nadd x1, sp, 8\nbl main\n"
        "mov x8, 93\nsvc 0\n" /* exit */
        ".cfi_endproc\n.size _start, . - _start");
