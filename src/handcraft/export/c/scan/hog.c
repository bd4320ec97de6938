/* ---- Dalal and Triggs's blocks of 2x2 cells, and a linear template that slides over them ---- */

enum { BLOCK_VALUES = 4 * BINS };

typedef struct {
    float blocks[TALLEST][STRIP_CELLS][BLOCK_VALUES]; /* each is [cell column][cell row][bin] */
    float roots[3][STRIP_PIXELS];
    uint8_t pixels[1][ROW_PIXELS];
} scanner;

/* OpenCV's polynomial, which the weights were trained with. */
static float degrees(float dx, float dy) {
    float wide = fabsf(dx), high = fabsf(dy), tangent = MIN(wide, high) / (MAX(wide, high) + 2.220446e-16f);
    float square = tangent * tangent;
    float angle = (((-2.5397246f * square + 8.9140005f) * square - 18.667446f) * square + 57.283627f) * tangent;
    if (high > wide) angle = 90 - angle;
    if (dx < 0) angle = 180 - angle;
    return dy < 0 ? 360 - angle : angle;
}

/* Share a gradient between two bins, in every cell of the four blocks that hold its pixel. */
static void vote(scanner *scan, int x, int y, float dx, float dy) {
    float position = degrees(dx, dy) * (BINS / 180.0f) - 0.5f + BINS, length = sqrtf(dx * dx + dy * dy);
    int bin = (int)position;
    float upper = length * (position - (float)bin);
    for (int row = MAX(y / CELL - 1, 0); row <= y / CELL; row++)
        for (int column = MAX(x / CELL - 1, 0); column <= x / CELL; column++)
            for (int cell = 0; cell < 4; cell++) {
                float *bins = scan->blocks[row % TALLEST][column] + cell * BINS;
                float share = cell_weights[cell / 2 * 2 * CELL + x - column * CELL] *
                              cell_weights[cell % 2 * 2 * CELL + y - row * CELL];
                bins[bin % BINS] += share * (length - upper);
                bins[(bin + 1) % BINS] += share * upper;
            }
}

static void add_row(scanner *scan, strip *part, int newest, int columns) {
    int y = newest - 2;
    strip_row(part, newest, scan->pixels);
    for (int x = 0; x < part->columns; x++) scan->roots[newest % 3][x] = sqrtf(scan->pixels[0][x]);
    if (y < 0) return;
    if (y % CELL == 0) memset(scan->blocks[y / CELL % TALLEST], 0, sizeof scan->blocks[0]);
    for (int x = 0; x < columns * CELL; x++) {
        const float *here = scan->roots[(y + 1) % 3];
        vote(scan, x, y, here[x + 2] - here[x], scan->roots[newest % 3][x + 1] - scan->roots[y % 3][x + 1]);
    }
    for (int x = 0; y >= CELL && y % CELL == CELL - 1 && x < columns - 1; x++) {
        float *block = scan->blocks[(y / CELL - 1) % TALLEST][x];
        scale_and_cap(block, BLOCK_VALUES, 1 / (sqrtf(squared_length(block, BLOCK_VALUES)) + 0.1f * BLOCK_VALUES),
                      CLIP);
        scale_and_cap(block, BLOCK_VALUES, 1 / (sqrtf(squared_length(block, BLOCK_VALUES)) + 1e-3f), 1);
    }
}

static float window_margin(const scanner *scan, int shape, int x, int y) {
    const float *weight = weights + weight_starts[shape];
    float sum = 0;
    for (int row = 0; row < windows[2 * shape + 1] - 1; row++)
        for (int column = 0; column < windows[2 * shape] - 1; column++) {
            const float *block = scan->blocks[(y + row) % TALLEST][x + column];
            for (int index = 0; index < BLOCK_VALUES; index++) sum += block[index] * *weight++;
        }
    return sum - rejection_thresholds[shape];
}

static void judge_row(scanner *scan, hit first, int count, hit_list *hits) {
    for (int x = 0; x < count; x++) {
        float margin = window_margin(scan, first.shape, x, first.y);
        if (margin >= 0) add_hit(hits, first, x, margin);
    }
}
