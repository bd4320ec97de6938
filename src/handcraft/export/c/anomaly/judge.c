/* ---- From all octaves' evidence about each place of 8x8 pixels to its signs: two log odds, and its novelty ---- */

enum { EDGES = (BANK_COUNT + 1) * EVIDENCE, LINES = EDGES + 2, LINE_ROWS = 5, SIGNS = 3 };

typedef struct {
    float signs[SIGNS];
    uint8_t is_part; /* it has the part's colour */
    uint8_t is_seen; /* it lies in the image */
} spot;

typedef struct {
    spot *spots;
    int rows, columns;
} spot_map;

typedef struct {
    const cell_grid *grids;
    uint8_t (*fine)[2][EVIDENCE]; /* LINE_ROWS rows of places: the first octave's greatest and mean evidence */
    uint8_t (*coarse[BANK_COUNT])[EVIDENCE]; /* all of the third and the fourth octave's */
    int nearest[BANK_COUNT];
    int rows, columns;
} column_maker;

static const layer perceptrons[][3] = PERCEPTRONS;

static void add_fine_row(column_maker *work, int row) {
    for (int column = 0; column < work->columns; column++) {
        uint8_t four[4][EVIDENCE], (*out)[EVIDENCE] = work->fine[row % LINE_ROWS * work->columns + column];
        for (int corner = 0; corner < 4; corner++)
            find_evidence(work->grids, 0, 2 * row + corner % 2, 2 * column + corner / 2, &work->nearest[0],
                          four[corner]);
        for (int at = 0; at < EVIDENCE; at++) {
            out[0][at] = MAX(MAX(four[0][at], four[1][at]), MAX(four[2][at], four[3][at]));
            out[1][at] = (uint8_t)((four[0][at] + four[1][at] + four[2][at] + four[3][at] + 2) >> 2);
        }
    }
}

/* A coarse octave's evidence at a place: bilinear, with weights in 8ths. */
static void enlarge(const column_maker *work, int octave, int row, int column, uint8_t *restrict out) {
    int rows = work->grids[octave].rows - 1, columns = work->grids[octave].columns - 1;
    int down = ((2 * row + 1) * 4 >> (octave - 1)) + 4, across = ((2 * column + 1) * 4 >> (octave - 1)) + 4;
    int below = down % 8, right = across % 8;
    const uint8_t *near[4];
    for (int corner = 0; corner < 4; corner++)
        near[corner] = work->coarse[octave][CLAMP(down / 8 - 1 + corner / 2, 0, rows - 1) * columns +
                                            CLAMP(across / 8 - 1 + corner % 2, 0, columns - 1)];
    for (int at = 0; at < EVIDENCE; at++) {
        int upper = near[0][at] * (8 - right) + near[1][at] * right,
            lower = near[2][at] * (8 - right) + near[3][at] * right;
        out[at] = (uint8_t)((upper * (8 - below) + lower * below + 32) >> 6);
    }
}

/* Each octave's evidence; the distances to the edges; and for each direction, means over a line of five places. */
static void gather_column(column_maker *work, int row, int column, uint8_t *out) {
    static const int8_t steps[4][2] = {{1, 0}, {0, 1}, {1, -1}, {1, 1}};
    memcpy(out, work->fine[row % LINE_ROWS * work->columns + column], 2 * EVIDENCE);
    find_evidence(work->grids, 1, row, column, &work->nearest[1], out + 2 * EVIDENCE);
    for (int octave = 2; octave < BANK_COUNT; octave++)
        enlarge(work, octave, row, column, out + (octave + 1) * EVIDENCE);
    memset(out + EDGES, 0, COLUMN - EDGES);
    out[EDGES] = (uint8_t)(16 * MIN(MIN(row, work->rows - 1 - row), 4));
    out[EDGES + 1] = (uint8_t)(16 * MIN(MIN(column, work->columns - 1 - column), 4));
    for (int direction = 0; direction < 4; direction++) {
        int sums[3] = {2, 2, 2};
        for (int step = -2; step <= 2; step++) {
            int y = CLAMP(row + step * steps[direction][0], 0, work->rows - 1),
                x = CLAMP(column + step * steps[direction][1], 0, work->columns - 1);
            const uint8_t *greatest = work->fine[y % LINE_ROWS * work->columns + x][0];
            sums[0] += greatest[CELL_RIDGES + 2 * direction];
            sums[1] += greatest[CELL_RIDGES + 2 * direction + 1];
            sums[2] += greatest[RELATIVE];
        }
        for (int index = 0; index < 3; index++) out[LINES + 3 * direction + index] = (uint8_t)(sums[index] / 5);
    }
}

static void judge_column(const uint8_t *column, spot *out) {
    enum { COUNT = sizeof perceptrons / sizeof *perceptrons };
    int32_t sums[SIGNS] = {0, 0, 0}, colour_sum = part_colour[3];
    for (int index = 0; index < COUNT; index++) {
        uint8_t hidden[HIDDEN];
        int16_t outputs[HIDDEN];
        for (int depth = 0; depth < 2; depth++) {
            apply(&perceptrons[index][depth], depth ? hidden : column, depth ? HIDDEN : COLUMN, HIDDEN, 0, 255,
                  outputs);
            for (int unit = 0; unit < HIDDEN; unit++) hidden[unit] = (uint8_t)outputs[unit];
        }
        apply(&perceptrons[index][2], hidden, HIDDEN, 2, -4095, 4095, outputs);
        sums[0] += outputs[0];
        sums[1] += outputs[1];
    }
    for (int octave = 1; octave <= BANK_COUNT; octave++) sums[2] += column[octave * EVIDENCE + RELATIVE];
    for (int sign = 0; sign < SIGNS; sign++)
        out->signs[sign] = (float)sums[sign] / (sign < 2 ? ODDS_UNIT * COUNT : BANK_COUNT);
    for (int plane = 0; plane < 3; plane++)
        colour_sum += part_colour[plane] * column[EVIDENCE + CELL_BRIGHTNESS + plane];
    out->is_part = colour_sum > 0;
}

static void judge_spots(const cell_grid *grids, const spot_map *map, uint8_t *spare) {
    column_maker work = {
        grids, take(&spare, (size_t)LINE_ROWS * map->columns * 2 * EVIDENCE), {NULL}, {0}, map->rows, map->columns};
    for (int octave = 2; octave < BANK_COUNT; octave++) {
        int columns = grids[octave].columns - 1, count = (grids[octave].rows - 1) * columns;
        work.coarse[octave] = take(&spare, (size_t)count * EVIDENCE);
        for (int at = 0; at < count; at++)
            find_evidence(grids, octave, at / columns, at % columns, &work.nearest[octave], work.coarse[octave][at]);
    }
    for (int row = -2; row < map->rows; row++) {
        if (row + 2 < map->rows) add_fine_row(&work, row + 2);
        for (int column = 0; row >= 0 && column < map->columns; column++) {
            uint8_t values[COLUMN];
            gather_column(&work, row, column, values);
            judge_column(values, &map->spots[row * map->columns + column]);
        }
    }
}

/* One of the nine places at and around a place. The map's edges repeat. */
static int neighbour(const spot_map *map, int at, int near) {
    int y = at / map->columns + near / 3 - 1, x = at % map->columns + near % 3 - 1;
    return CLAMP(y, 0, map->rows - 1) * map->columns + CLAMP(x, 0, map->columns - 1);
}

/* Places that are not seen are quiet, and those off the part count for less. */
static void quieten(const spot_map *map) {
    for (int at = 0; at < map->rows * map->columns; at++) {
        int is_part = 0, is_seen = map->spots[at].is_seen;
        for (int near = 0; near < 9; near++) is_part |= map->spots[neighbour(map, at, near)].is_part;
        for (int sign = 0; sign < SIGNS; sign++) {
            float *value = &map->spots[at].signs[sign],
                  share = (float)attention[2 * at * ATTENDS + is_part] / 255 * (float)is_seen;
            if (*value > quiet_signs[sign]) *value = quiet_signs[sign] + (*value - quiet_signs[sign]) * share;
        }
    }
}

/* By 1 2 1, along `count` spots that lie `step` apart. Beyond the ends all is quiet. */
static void smooth_line(spot *line, int count, int step) {
    for (int sign = 0; sign < SIGNS; sign++) {
        float before = MIN(line->signs[sign], quiet_signs[sign]);
        for (int index = 0; index < count; index++) {
            float own = line[index * step].signs[sign];
            float after = index + 1 < count ? line[(index + 1) * step].signs[sign] : MIN(own, quiet_signs[sign]);
            line[index * step].signs[sign] = (before + 2 * own + after) / 4;
            before = own;
        }
    }
}

/* The map, which is 0 at the trained threshold. Returns its peak. */
static float mix_signs(const spot_map *map, float *levels) {
    float peak = -HUGE_VALF;
    quieten(map);
    for (int column = 0; column < map->columns; column++) smooth_line(map->spots + column, map->rows, map->columns);
    for (int row = 0; row < map->rows; row++) smooth_line(map->spots + row * map->columns, map->columns, 1);
    for (int at = 0; at < map->rows * map->columns; at++) {
        float sums[3], unknown;
        for (int index = 0; index < 3; index++) {
            const float *mix = mixes + 4 * index, *signs = map->spots[at].signs;
            sums[index] = mix[0] * signs[0] + mix[1] * signs[1] + mix[2] * signs[2] + mix[3];
        }
        unknown = MAX(sums[0], sums[1]);
        levels[at] = MAX(MIN(unknown, unknown * DAMPING_ABOVE), sums[2]);
        peak = MAX(peak, levels[at]);
    }
    return peak;
}
