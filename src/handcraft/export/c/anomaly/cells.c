/* ---- Cells: one on every fourth pixel corner, which pools 8x8 pixels with tent weights into CELL_VALUES bytes ---- */

enum { CELL_STEP = 4, TENT = 400 };

typedef struct {
    uint8_t (*values)[CELL_VALUES];
    int rows, columns;
} cell_grid;

/* What a pixel row adds to the two rows of cells that it lies in. */
typedef struct {
    int32_t sums[4];
} pool;

typedef struct {
    row_reader reader;
    cell_grid grid;
    float *factors; /* of each cell: 1 over the brightness around it */
    pool *pools;    /* two rows */
    int light;
} cell_maker;

static inline uint8_t as_byte(int32_t value) { return (uint8_t)CLAMP(value, 0, 255); }

static inline uint8_t rooted(int32_t sum, float factor) { return as_byte((int32_t)sqrtf((float)MAX(sum, 0) * factor)); }

/* The pools of the row of cells in whose upper half (0) or lower half (1) pixel row y lies. */
static pool *pools_of(const cell_maker *work, int y, int half) {
    return work->pools + ((y + CELL_STEP) / CELL_STEP + half) % 2 * work->grid.columns;
}

static inline int tent_weight(int y, int half) {
    return half ? CELL_STEP - (y + CELL_STEP) % CELL_STEP : (y + CELL_STEP) % CELL_STEP + 1;
}

/* The row of cells that pixel row y completes, or -1. Call it before the row is added: a new row's pools are cleared.
 */
static int begin_row(const cell_maker *work, int y) {
    if (y == -CELL_STEP) memset(work->pools, 0, 2 * work->grid.columns * sizeof(pool));
    if (y % CELL_STEP == 0) memset(pools_of(work, y, 0), 0, work->grid.columns * sizeof(pool));
    return y % CELL_STEP == CELL_STEP - 1 ? y / CELL_STEP : -1;
}

/* A plane's mean, and for grey how far the darkest and the brightest of the middle 6x6 pixels lie from it. */
static void pool_plane(cell_maker *work, int plane) {
    enum { TOTAL, DARKNESS, LIGHTNESS };
    for (int y = -CELL_STEP; y < work->grid.rows * CELL_STEP; y++) {
        const uint8_t *pixel = read_row(&work->reader, plane, y) - CELL_STEP;
        int row = begin_row(work, y);
        for (int column = 0; column < work->grid.columns; column++, pixel += CELL_STEP) {
            int32_t total = pixel[0] + pixel[7], least = 255, most = 0;
            UNROLLED for (int x = 1; x < 7; x++) {
                total += pixel[x] * MIN(x + 1, 8 - x);
                least = MIN(least, pixel[x]);
                most = MAX(most, pixel[x]);
            }
            for (int half = 0; half < 2; half++) {
                int32_t *sums = pools_of(work, y, half)[column].sums;
                sums[TOTAL] += total * tent_weight(y, half);
                if (tent_weight(y, half) == 1) continue;
                sums[DARKNESS] = MAX(sums[DARKNESS], 255 - least);
                sums[LIGHTNESS] = MAX(sums[LIGHTNESS], most);
            }
        }
        for (int column = 0; row >= 0 && column < work->grid.columns; column++) {
            const int32_t *sums = pools_of(work, y, 1)[column].sums;
            uint8_t *cell = work->grid.values[row * work->grid.columns + column];
            float *factor = &work->factors[row * work->grid.columns + column];
            if (plane) {
                cell[CELL_BRIGHTNESS + plane] = as_byte(
                    (int32_t)((float)(sums[TOTAL] - NEUTRAL * TENT) * *factor * 512) + NEUTRAL);
                continue;
            }
            *factor = 1 / (float)(sums[TOTAL] + work->light * (TENT / 2));
            cell[CELL_DARKEST] = rooted(sums[TOTAL] - (255 - sums[DARKNESS]) * TENT, *factor * 32768);
            cell[CELL_DARKEST + 1] = rooted(sums[LIGHTNESS] * TENT - sums[TOTAL], *factor * 32768);
            cell[CELL_BRIGHTNESS] = as_byte((int32_t)((float)sums[TOTAL] * *factor * 255));
        }
    }
}

static inline int32_t stroke(const uint8_t *pixel, int along) { return pixel[-along] + *pixel + pixel[along]; }

/* A value in the lower half of a word if it is positive, or else its size in the upper half. */
static inline uint32_t by_sign(int32_t value) { return value < 0 ? (uint32_t)-value << 16 : (uint32_t)value; }

/* One direction's rising and falling gradient, and its dark and bright line. */
static void pool_filters(cell_maker *work, int direction) {
    int pitch = work->reader.pitch, along = step_along(direction, pitch), across = step_across(direction, pitch);
    for (int y = -CELL_STEP - 2; y < -CELL_STEP + 2; y++) read_row(&work->reader, 0, y);
    for (int y = -CELL_STEP; y < work->grid.rows * CELL_STEP; y++) {
        const uint8_t *pixel = read_row(&work->reader, 0, y + 2) - 2 * pitch - CELL_STEP;
        int row = begin_row(work, y), upper_weight = tent_weight(y, 0), lower_weight = tent_weight(y, 1);
        pool *upper = pools_of(work, y, 0), *lower = pools_of(work, y, 1);
        uint32_t left[2] = {0, 0}; /* the slopes and bends of a cell's left half, weighed */
        for (int column = -1; column < work->grid.columns; column++) {
            uint32_t plain[2] = {0, 0}, right[2] = {0, 0};
            for (int x = 0; x < CELL_STEP; x++, pixel++) {
                int32_t before = stroke(pixel - across, along), after = stroke(pixel + across, along);
                right[0] += plain[0] += by_sign(after - before);
                right[1] += plain[1] += by_sign(before + after - 2 * stroke(pixel, along));
            }
            UNROLLED for (int index = 0; index < 4; index++) {
                int32_t sum = (int32_t)((left[index / 2] + right[index / 2]) >> index % 2 * 16 & 0xFFFF);
                if (column >= 0)
                    upper[column].sums[index] += sum * upper_weight, lower[column].sums[index] += sum * lower_weight;
            }
            for (int index = 0; index < 2; index++) left[index] = (CELL_STEP + 1) * plain[index] - right[index];
        }
        for (int index = 0; row >= 0 && index < 4 * work->grid.columns; index++) {
            int cell = row * work->grid.columns + index / 4;
            work->grid.values[cell][4 * direction + index % 4] = rooted(lower[index / 4].sums[index % 4],
                                                                        work->factors[cell] * 16384);
        }
    }
}

/* One direction's strongest dark and bright ridge in the middle 6x6 pixels. */
static void pool_ridges(cell_maker *work, int direction, uint32_t *rings) {
    int lag = ridge_lag(direction), last = (work->grid.columns - 1) * CELL_STEP + 2;
    begin_row(work, -CELL_STEP);
    for (int y = -3 - 2 * lag; y < work->grid.rows * CELL_STEP - 1; y++) {
        const uint32_t *ridges = add_ridge_row(&work->reader, rings, direction, y + lag, -3, last);
        if (!ridges) continue;
        begin_row(work, y);
        for (int column = 0; column < work->grid.columns; column++) {
            const uint32_t *near = ridges + column * CELL_STEP;
            uint32_t peaks = greater(greater(greater(near[-3], near[-2]), greater(near[-1], near[0])),
                                     greater(near[1], near[2]));
            for (int half = 0; half < 2; half++) {
                int32_t *sums = pools_of(work, y, half)[column].sums;
                if (tent_weight(y, half) > 1) sums[0] = (int32_t)greater((uint32_t)sums[0], peaks);
            }
            for (int side = 0; y % CELL_STEP == CELL_STEP - 2 && side < 2; side++) {
                int cell = y / CELL_STEP * work->grid.columns + column;
                int32_t peak = pools_of(work, y, 1)[column].sums[0] >> 16 * side & 0xFFFF;
                work->grid.values[cell][CELL_RIDGES + 2 * direction + side] = rooted(peak, work->factors[cell] *
                                                                                               (4096 * TENT));
            }
        }
    }
}

/* The cells are taken from `*spare`, and the rest of it is worked in. `light` is the grey that counts as ordinary. */
static cell_grid describe_octave(const model_image *image, int light, uint8_t **spare) {
    int rows = (image->height + CELL_STEP - 1) / CELL_STEP + 1,
        columns = (image->width + CELL_STEP - 1) / CELL_STEP + 1;
    int pitch = (columns - 1) * CELL_STEP + 2 * PAD;
    cell_maker work = {{image, pitch, NULL, NULL},
                       {take(spare, (size_t)rows * columns * CELL_VALUES), rows, columns},
                       NULL,
                       NULL,
                       light};
    uint8_t *rest = *spare;
    work.factors = take(&rest, (size_t)rows * columns * sizeof(float));
    work.pools = take(&rest, 2 * columns * sizeof(pool));
    work.reader.rows = take(&rest, 2 * HELD * pitch);
    work.reader.converted = take(&rest, (size_t)image->width * PLANES);
    for (int plane = 0; plane < PLANES; plane++) pool_plane(&work, plane);
    for (int direction = 0; direction < 4; direction++) {
        pool_filters(&work, direction);
        pool_ridges(&work, direction, take(&rest, 0));
    }
    return work.grid;
}
