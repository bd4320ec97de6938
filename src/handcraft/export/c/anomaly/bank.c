/* ---- How far a patch lies from the good patches of its octave ---- */

enum { PATCH_VALUES = 6 * CELL_VALUES, PADDED_AXES = (AXES + 3) / 4 * 4 };

typedef struct {
    const layer_weight *weights;
    const int32_t *biases;
} layer;

typedef struct {
    layer projection;
    const int8_t *patches; /* interleaved, and sorted by their key: the axis or coordinate that varies most */
    const int16_t *places; /* x, y and the key of each */
    const uint8_t *radii;  /* the usual distance near each */
    const int8_t *means;   /* of each place, or NULL if places mean nothing */
    const uint8_t *spreads;
    int count, key, stride, radius;
} bank;

static const bank banks[] = BANKS;

static void apply(const layer *weighing, const uint8_t *values, int count, int units, int low, int high, int16_t *out) {
    for (int first = 0; first < units; first += BLOCK_UNITS) {
        int32_t sums[BLOCK_UNITS];
        weigh_block(values, count, weighing->weights, first, sums);
        for (int unit = 0; unit < BLOCK_UNITS; unit++) {
            int32_t sum = (sums[unit] + weighing->biases[first + unit]) >> LAYER_SHIFT;
            out[first + unit] = (int16_t)CLAMP(sum, low, high);
        }
    }
}

static const uint8_t *cell_near(const cell_grid *grid, int row, int column) {
    return grid->values[CLAMP(row, 0, grid->rows - 1) * grid->columns + CLAMP(column, 0, grid->columns - 1)];
}

/* A square's four corner cells, the mean of the finer octave's cells around it, and the coarser octave's above it. */
static void gather_patch(const cell_grid *grids, int octave, int row, int column, uint8_t *restrict out) {
    int ratio = octave ? 2 : 1, y = (row + 1) / 2, x = (column + 1) / 2;
    int far_y = row / 2 + 1 - row % 2, far_x = column / 2 + 1 - column % 2;
    const cell_grid *finer = &grids[MAX(octave - 1, 0)], *coarser = &grids[octave + 1];
    const uint8_t *near = cell_near(coarser, y, x), *beside = cell_near(coarser, y, far_x);
    const uint8_t *below = cell_near(coarser, far_y, x), *far = cell_near(coarser, far_y, far_x);
    uint16_t around[CELL_VALUES] = {0};
    for (int lower = 0; lower < 2; lower++)
        memcpy(out + 2 * lower * CELL_VALUES, &grids[octave].values[(row + lower) * grids[octave].columns + column],
               2 * CELL_VALUES);
    for (int down = row * ratio - 1; down <= (row + 1) * ratio + 1; down++) {
        const uint8_t *cells[5];
        for (int index = 0; index < 5; index++) cells[index] = cell_near(finer, down, column * ratio - 1 + index);
        for (int at = 0; at < CELL_VALUES; at++)
            around[at] = (uint16_t)(around[at] + cells[0][at] + cells[1][at] + cells[2][at] + cells[3][at] +
                                    (ratio - 1) * cells[4][at]);
    }
    for (int at = 0; at < CELL_VALUES; at++) {
        out[4 * CELL_VALUES + at] = (uint8_t)(ratio == 1 ? (around[at] + 8) >> 4 : (around[at] * 10 + 128) >> 8);
        out[5 * CELL_VALUES + at] = (uint8_t)((9 * near[at] + 3 * (beside[at] + below[at]) + far[at] + 8) >> 4);
    }
}

/* Add the squared differences on four axes. */
static inline int32_t add_squares(int32_t sum, const int16_t *own, const int8_t *patch) {
#if HAS_PAIRS
    int32_t first = __ssub16(word_at(own), __sxtb16(word_at(patch)));
    int32_t second = __ssub16(word_at(own + 2), __sxtb16(word_at(patch) >> 8));
    return __smlad(second, second, __smlad(first, first, sum));
#else
    UNROLLED for (int axis = 0; axis < 4; axis++)
        sum += (own[axis] - patch[interleaved(axis)]) * (own[axis] - patch[interleaved(axis)]);
    return sum;
#endif
}

/* The squared distance on the axes, added to `sum`. It stops at `limit`: the first axes vary most. */
static INLINED int32_t distance_to(const int16_t *own, const int8_t *patch, int32_t sum, int32_t limit) {
    UNROLLED for (int first = 0; first < PADDED_AXES; first += 4) {
        if (sum >= limit) break;
        sum = add_squares(sum, own + first, patch + first);
    }
    return sum;
}

/* The search spreads out from `*nearest`, a neighbour's answer, until the key alone is too far. Returns the square. */
static int32_t find_nearest(const bank *good, const int16_t *own, int *nearest) {
    const int32_t key = own[good->key], x = own[PADDED_AXES], y = own[PADDED_AXES + 1];
    int32_t best = INT32_MAX, reach = INT16_MAX;
    int start = *nearest;
    UNROLLED for (int step = 1; step >= -1; step -= 2) for (int index = start - (step < 0);
                                                            index != (step > 0 ? good->count : -1); index += step) {
        const int16_t *place = good->places + 3 * index;
        int32_t dx = place[0] - x, dy = place[1] - y, squared;
        if ((place[2] - key) * step > reach) break;
        squared = distance_to(own, good->patches + index * PADDED_AXES, dx * dx + dy * dy, best);
        if (squared < best) best = squared, reach = (int32_t)sqrtf((float)squared), *nearest = index;
    }
    return best;
}

static uint8_t distance_level(int32_t squared, int usual) {
    return as_byte((int32_t)sqrtf(sqrtf((float)squared) * (USUAL * USUAL) / (float)usual));
}

/* From the middle, in the bank's units. */
static int16_t coordinate(const bank *good, int index, int count, int longer) {
    int32_t scaled = (2 * index + 1 - count) * 2048, place = scaled / longer - (scaled % longer < 0);
    return (int16_t)((place * good->stride + 2048) >> 12);
}

/* A patch's mean cell, its three distances, and its difference from the nearest good patch on the first axes. */
static void find_evidence(const cell_grid *grids, int octave, int row, int column, int *nearest, uint8_t *out) {
    const bank *good = &banks[octave];
    int rows = grids[octave].rows - 1, columns = grids[octave].columns - 1, place = row * columns + column;
    uint8_t patch[PATCH_VALUES + GROUP_INPUTS] = {0};
    int16_t own[PADDED_AXES + 2];
    int32_t squared;
    gather_patch(grids, octave, row, column, patch);
    apply(&good->projection, patch, PATCH_VALUES, AXES, -127, 127, own);
    own[PADDED_AXES] = coordinate(good, column, columns, MAX(rows, columns));
    own[PADDED_AXES + 1] = coordinate(good, row, rows, MAX(rows, columns));
    squared = find_nearest(good, own, nearest);
    memset(out, 0, EVIDENCE);
    for (int at = 0; at < CELL_VALUES; at++)
        out[at] = (uint8_t)((patch[at] + patch[CELL_VALUES + at] + patch[2 * CELL_VALUES + at] +
                             patch[3 * CELL_VALUES + at] + 2) >>
                            2);
    out[DISTANCE] = distance_level(squared, good->radius);
    out[RELATIVE] = distance_level(squared, good->radii[*nearest]);
    if (good->means)
        out[DEVIATION] = distance_level(distance_to(own, good->means + place * PADDED_AXES, 0, INT32_MAX),
                                        good->spreads[place]);
    for (int axis = 0; DEVIATION + 1 + axis < EVIDENCE; axis++)
        out[DEVIATION + 1 + axis] = as_byte(2 *
                                            abs(own[axis] - good->patches[*nearest * PADDED_AXES + interleaved(axis)]));
}
