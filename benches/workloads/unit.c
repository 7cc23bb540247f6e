/* A small translation unit for the compiler to work on. */
struct row { int cells[WIDTH]; };

int largest_sum(const struct row *rows, int count) {
    int largest = 0;
    for (int r = 0; r < count; r++) {
        int sum = 0;
        for (int c = 0; c < WIDTH; c++) sum += rows[r].cells[c];
        if (sum > largest) largest = sum;
    }
    return largest;
}
