/* One function with a loop, an inlined call, data, and calls within and out of its library. */
void outside(int);
__attribute__((noplt)) void through_slot(int);
static volatile int counter = 1;

__attribute__((noipa)) static int helper(int value) { return value * 7; }

static inline int mix(int value) {
    return counter ^ (value >> 3);
}

int work(int rounds) {
    int sum = 0;
    while (rounds--)
        sum += helper(mix(sum));
    outside(sum);
    through_slot(sum);
    return sum;
}
