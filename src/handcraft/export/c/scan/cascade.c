/* ---- A cascade of Haar or block LBP features, on the last rows of an integral image ---- */

enum { TABLE_ROWS = TALLEST + 1 };

typedef struct {
    uint32_t sums[TABLE_ROWS][STRIP_CELLS + 1]; /* they may wrap round, and their differences still hold */
#if HAAR
    uint32_t squares[TABLE_ROWS][STRIP_CELLS + 1];
#endif
    uint8_t pixels[1][ROW_PIXELS];
    const uint32_t *rows[TABLE_ROWS]; /* of the sums, from the top of the windows that are being judged */
} scanner;

typedef uint32_t table_row[STRIP_CELLS + 1];

static void integrate(table_row *table, const uint8_t *pixels, int y, int columns, int squared) {
    uint32_t running = 0, *above = table[y % TABLE_ROWS], *row = table[(y + 1) % TABLE_ROWS];
    if (!y) memset(above, 0, sizeof *table);
    row[0] = 0;
    for (int x = 0; x < columns; x++) {
        running += squared ? pixels[x] * pixels[x] : pixels[x];
        row[x + 1] = above[x + 1] + running;
    }
}

static void add_row(scanner *scan, strip *part, int y, int columns) {
    strip_row(part, y, scan->pixels);
    integrate(scan->sums, scan->pixels[0], y, columns, 0);
#if HAAR
    integrate(scan->squares, scan->pixels[0], y, columns, 1);
#endif
}

static inline int32_t sum_between(const uint32_t *top, const uint32_t *bottom, int x, int width) {
    return (int32_t)(bottom[x + width] - bottom[x] - top[x + width] + top[x]);
}

static inline int32_t box_sum(const scanner *scan, int x, int y, int width, int height) {
    return sum_between(scan->rows[y], scan->rows[y + height], x, width);
}

#if HAAR
/* A rectangle turned by 45 degrees is summed row by row, which needs no table of its own. */
static int32_t tilted_sum(const scanner *scan, int x, int y, int width, int height) {
    int32_t sum = 0;
    for (int row = 0; row < width + height; row++) {
        int left = MAX(x - 1 - row, x + row - 2 * height), right = MIN(x + 2 * width - 1 - row, x + row);
        if (right > left) sum += box_sum(scan, left, y + row, right - left, 1);
    }
    return sum;
}

/* 1 / (area * standard deviation) of the window less its rim, or 0 if it is too flat to be a hit. */
static float contrast_gain(const scanner *scan, int shape, int x, int y) {
    int width = windows[2 * shape] - 2, height = windows[2 * shape + 1] - 2;
    int64_t sum = box_sum(scan, x + 1, 1, width, height);
    const uint32_t *top = scan->squares[(y + 1) % TABLE_ROWS], *bottom = scan->squares[(y + 1 + height) % TABLE_ROWS];
    int64_t spread = (int64_t)sum_between(top, bottom, x + 1, width) * (width * height) - sum * sum;
    float gain = spread > 0 ? 1 / sqrtf((float)spread) : 0;
    return gain < max_gains[shape] ? gain : 0;
}

static int goes_right(const scanner *scan, int32_t node, int x, float gain) {
    float value = 0;
    for (int32_t index = 3 * node; index < 3 * node + 3; index++) {
        const int left = x + rectangles[4 * index], top = rectangles[4 * index + 1];
        const int width = rectangles[4 * index + 2], height = rectangles[4 * index + 3];
        if (weights[index] == 0) continue;
        if (TILTED && tilted[TILTED * node])
            value += weights[index] * (float)tilted_sum(scan, left, top, width, height);
        else value += weights[index] * (float)box_sum(scan, left, top, width, height);
    }
    return !(value * gain < thresholds[node]);
}
#else
#define contrast_gain(scan, shape, x, y) ((void)(y), 1.0f)

static int goes_right(const scanner *scan, int32_t node, int x, float gain) {
    static const uint8_t bits[9] = {128, 64, 32, 1, 0, 16, 2, 4, 8};
    int left = x + rectangles[4 * node], top = rectangles[4 * node + 1];
    int width = rectangles[4 * node + 2], height = rectangles[4 * node + 3], code = 0;
    int32_t centre = box_sum(scan, left + width, top + height, width, height);
    (void)gain;
    UNROLLED for (int row = 0; row < 3; row++)
        UNROLLED for (int column = 0; column < 3;
                      column++) if (box_sum(scan, left + column * width, top + row * height, width, height) >= centre)
            code |= bits[3 * row + column];
    return !(subsets[32 * node + code / 8] >> code % 8 & 1);
}
#endif

static float window_margin(const scanner *scan, int shape, int x, int y) {
    float gain = contrast_gain(scan, shape, x, y);
    int32_t sum = 0, stage;
    if (gain == 0) return -1;
    for (stage = stage_starts[shape]; stage < stage_starts[shape + 1]; stage++) {
        if (!cumulative[shape]) sum = 0;
        for (int32_t tree = tree_starts[stage]; tree < tree_starts[stage + 1]; tree++) {
#if STUMPS
            int32_t side = 2 * tree + goes_right(scan, tree, x, gain);
#else
            int32_t side, child = 0;
            do {
                int32_t node = node_starts[tree] + child;
                side = 2 * node + goes_right(scan, node, x, gain);
                child = children[side];
            } while (child);
#endif
            sum += leaves[side];
        }
        if (sum < rejection_thresholds[stage]) return -1;
    }
    return (float)(sum - rejection_thresholds[stage - 1]) * units[shape];
}

static void judge_row(scanner *scan, hit first, int count, hit_list *hits) {
    for (int row = 0; row < TABLE_ROWS; row++) scan->rows[row] = scan->sums[(first.y + row) % TABLE_ROWS];
    for (int x = 0; x < count; x++) {
        float margin = window_margin(scan, first.shape, x, first.y);
        if (margin >= 0) add_hit(hits, first, x, margin);
    }
}
