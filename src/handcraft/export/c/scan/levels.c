/* ---- Choosing the levels and scanning each in strips. A shape is one template, or one angle of a proposer. ---- */

typedef struct {
    scanner scan;
    strip part;
} level_scanner;

typedef struct {
    pyramid octaves;
    float scales[LEVELS][2]; /* image pixels to one of a level's own */
    int spans[SHAPES][2];    /* each shape's first and last level */
    hit_list hits;
} scan_state;

/* The image's side, in those of the training photos. */
static double growth_of(const model_image *image) {
    return IMAGE_SIDE > 0 ? sqrt((double)image->width * image->height) / MAX(IMAGE_SIDE, 1) : 1;
}

/* The least and the greatest scale of a shape. The trained range is stretched, since the image may be a resized one. */
static void scan_range(int shape, const model_image *image, const model_options *options, double *range) {
    const double *object = objects + 2 * shape, *fitted = fitted_objects + 2 * shape,
                 *trained = scale_ranges + 2 * shape;
    double growth = growth_of(image), high = trained[1] * MAX(growth, 1);
    double low = MAX(trained[0] * MIN(growth, 1), MIN(trained[0], LEAST_STRETCHED_SCALE));
    if (options->min_size > 0) low = MAX(options->min_size / MIN(object[0], object[1]), MIN_SCALE);
    if (low > high) high = HUGE_VAL;
    if (options->max_size > 0) high = options->max_size / MAX(object[0], object[1]);
    if (options->min_size == 0 && low > high) low = MAX(high, MIN_SCALE);
    high = MIN(high, image->width / (fitted[0] * (1 - OVERHANG)));
    range[0] = low;
    range[1] = MIN(high, image->height / (fitted[1] * (1 - OVERHANG)));
}

/* For a scale that is given as a multiple of level 0's. */
static int nearest_level(double multiple) {
    int level = 0;
    for (double square = multiple * multiple; square > SCALE_RATIO; square /= SCALE_RATIO * SCALE_RATIO) level++;
    return level;
}

/* Choose each shape's levels, and return the scale of level 0. */
static double plan_levels(scan_state *state, const model_options *options) {
    double range[2], first = HUGE_VAL;
    for (int shape = 0; shape < SHAPES; shape++) {
        scan_range(shape, state->octaves.images, options, range);
        first = MIN(first, range[0]);
    }
    for (int shape = 0; shape < SHAPES; shape++) {
        scan_range(shape, state->octaves.images, options, range);
        for (int end = 0; end < 2; end++)
            state->spans[shape][end] = range[0] <= range[1] ? nearest_level(range[end] / first) : -1;
    }
    return first;
}

static int scans(const scan_state *state, int shape, int level) {
    return state->spans[shape][0] <= level && level <= state->spans[shape][1];
}

/* Judge the windows whose last row of cells is the newest of `rows`, in the strip that starts at cell `left`. */
static void judge_shapes(scan_state *state, scanner *scan, int level, int left, int columns, int rows) {
    for (int shape = 0; shape < SHAPES; shape++) {
        int y = rows - windows[2 * shape + 1], count = MIN(STRIP, columns - windows[2 * shape] + 1);
        hit first = {0, (int16_t)left, (int16_t)y, (uint16_t)level, (uint16_t)shape};
        if (y >= 0 && count > 0 && scans(state, shape, level)) judge_row(scan, first, count, &state->hits);
    }
}

static void scan_level(scan_state *state, level_scanner *work, int level, double scale) {
    strip *part = &work->part;
    int octave = 0, columns, rows;
    while (octave < state->octaves.last && scale * (1 + 7e-10) >= 2 << octave) octave++;
    part->source = &state->octaves.images[octave];
    part->width = MAX(1, (int)rint((part->source->width << octave) / scale));
    part->height = MAX(1, (int)rint((part->source->height << octave) / scale));
    state->scales[level][0] = (float)(part->source->width << octave) / (float)part->width;
    state->scales[level][1] = (float)(part->source->height << octave) / (float)part->height;
    columns = (part->width + 2 * PAD_X) / CELL;
    rows = (part->height + 2 * PAD_Y) / CELL;
    for (int left = 0; left + NARROWEST <= columns; left += STRIP) {
        int count = MIN(STRIP_CELLS, columns - left);
        place_strip(part, left * CELL - PAD_X - MARGIN, -PAD_Y - MARGIN, count * CELL + 2 * MARGIN);
        for (int y = 0; y < rows * CELL + 2 * MARGIN; y++) {
            int covered = y + 1 - 2 * MARGIN;
            add_row(&work->scan, part, y, count);
            if (covered > 0 && covered % CELL == 0)
                judge_shapes(state, &work->scan, level, left, count, covered / CELL);
        }
    }
}

/* Fill `state` with the pyramid and the hits, best first, which share the buffer from `spare` to `end`. */
static void scan_image(scan_state *state, level_scanner *work, const model_image *image, const model_options *options,
                       uint8_t *spare, uint8_t *end) {
    double scale;
    build_pyramid(&state->octaves, image, &spare);
    state->hits.items = take(&spare, 0);
    state->hits.capacity = (size_t)(end - spare) / sizeof(hit);
    state->hits.count = 0;
    state->hits.crowded = 0;
    memset(work, 0, sizeof *work); /* vector loops read a little beyond the columns that are filled */
    scale = plan_levels(state, options);
    for (int level = 0; level < LEVELS; level++, scale *= SCALE_RATIO) {
        int wanted = 0;
        for (int shape = 0; shape < SHAPES; shape++) wanted |= scans(state, shape, level);
        if (wanted) scan_level(state, work, level, scale);
    }
    sort_best_first(&state->hits);
}

/* Where a point of a hit's window lies in the image, along one axis. */
static inline float hit_place(const scan_state *state, const hit *item, int axis, float within) {
    int corner = axis ? item->y * CELL - PAD_Y : item->x * CELL - PAD_X;
    return ((float)corner + within) * state->scales[item->level][axis];
}

/* Like the logistic function near 0.5, but slower to saturate. */
static float score_of(float evidence, const float *calibration) {
    float odds = (evidence - calibration[0]) * calibration[1];
    return 0.5f + 0.5f * odds / sqrtf(odds * odds + 4);
}
