/* ---- The strongest line and blob on each level, against the usual response of their filters.
 *
 * A filter sums the logarithms of nine pixels, and takes from that the mean of the same sum at four places around. ----
 */

enum { SPOT_TAPS = 9, SPOT_SURROUND = 4, SPOT_FILTERS = SPOT_DIRECTIONS + 1, SPOT_ROWS = 9, SPOT_RUN = 16 };

typedef struct {
    float peaks[2]; /* the darkest and the lightest response */
    float usual;
} spot_strength;

/* For `count` taps (y, x): where each lies in a ring of rows, seen from column 0 of row y. */
static void place_taps(const int8_t *taps, int count, int y, int width, int32_t *places) {
    for (int tap = 0; tap < count; tap++) places[tap] = (y + taps[2 * tap]) % SPOT_ROWS * width + taps[2 * tap + 1];
}

static inline int32_t sum_at(const uint16_t *values, const int32_t *places, int count) {
    int32_t sum = 0;
    UNROLLED for (int tap = 0; tap < count; tap++) sum += values[places[tap]];
    return sum;
}

static spot_strength run_filter(const model_image *image, int filter, uint8_t *spare) {
    const int8_t *taps = spot_filters + filter * 2 * (SPOT_TAPS + SPOT_SURROUND);
    int width = image->width, edge = filter == SPOT_DIRECTIONS ? 1 : 4, lag = MIN(SPOT_REACH - edge, 4);
    /* Python goes in runs, of which the last overlaps the one before, so some columns count twice in the mean. */
    int end = width - SPOT_REACH, again = -(end - SPOT_REACH) & (SPOT_RUN - 1);
    uint16_t *logs = take(&spare, SPOT_ROWS * width * sizeof *logs),
             *sums = take(&spare, SPOT_ROWS * width * sizeof *sums);
    int32_t places[SPOT_TAPS], lowest = 0, highest = 0;
    float sizes = 0;
    spot_strength found;
    for (int y = 0; y < image->height; y++) {
        const uint8_t *grey = planes_of_row(image, 0, y, width, spare);
        int row = y - edge - lag;
        uint32_t row_sizes = 0;
        for (int x = 0; x < width; x++) logs[y % SPOT_ROWS * width + x] = spot_logarithms[grey[x]];
        if (y < 2 * edge) continue;
        place_taps(taps, SPOT_TAPS, y - edge, width, places);
        for (int x = edge; x < width - edge; x++)
            sums[(y - edge) % SPOT_ROWS * width + x] = (uint16_t)sum_at(logs + x, places, SPOT_TAPS);
        if (row < SPOT_REACH || row >= image->height - SPOT_REACH) continue;
        place_taps(taps + 2 * SPOT_TAPS, SPOT_SURROUND, row, width, places);
        for (int index = SPOT_REACH; index < end + again; index++) {
            int x = index < end ? index : index - SPOT_RUN;
            int32_t response = SPOT_SURROUND * sums[row % SPOT_ROWS * width + x] -
                               sum_at(sums + x, places, SPOT_SURROUND);
            lowest = MIN(lowest, response);
            highest = MAX(highest, response);
            row_sizes += (uint32_t)abs(response);
        }
        sizes += (float)row_sizes;
    }
    found.peaks[0] = (float)-lowest / SPOT_UNIT + SPOT_FAINTEST;
    found.peaks[1] = (float)highest / SPOT_UNIT + SPOT_FAINTEST;
    found.usual = sizes / SPOT_UNIT / (float)((end + again - SPOT_REACH) * (image->height - 2 * SPOT_REACH)) +
                  SPOT_FAINTEST;
    return found;
}

/* Of the lines: the strongest, the next, their mean, and the strongest against all; and then the blob. */
static void spot_values(const spot_strength *filters, int side, float *values) {
    float peak = 0, usual = 0;
    values[0] = values[1] = -HUGE_VALF;
    values[2] = 0;
    for (const spot_strength *line = filters; line < filters + SPOT_DIRECTIONS; line++) {
        float ratio = logf(line->peaks[side] / line->usual);
        values[1] = CLAMP(ratio, values[1], values[0]);
        values[0] = MAX(values[0], ratio);
        values[2] += ratio / SPOT_DIRECTIONS;
        peak = MAX(peak, line->peaks[side]);
        usual += line->usual / SPOT_DIRECTIONS;
    }
    values[3] = logf(peak / usual);
    values[4] = logf(filters[SPOT_DIRECTIONS].peaks[side] / filters[SPOT_DIRECTIONS].usual);
}

static void describe_spots(const void *settings, model_image image, uint8_t *spare, tally *sums) {
    uint8_t *half = take(&spare, (size_t)(image.width / 2) * (image.height / 2));
    float values[2][SPOT_LEVELS][5] = {{{0}}};
    (void)settings;
    for (int level = 0;
         level < SPOT_LEVELS && image.height > 2 * SPOT_REACH && image.width >= 2 * SPOT_REACH + SPOT_RUN; level++) {
        spot_strength filters[SPOT_FILTERS];
        for (int filter = 0; filter < SPOT_FILTERS; filter++) filters[filter] = run_filter(&image, filter, spare);
        for (int side = 0; side < 2; side++) spot_values(filters, side, values[side][level]);
        image = halve(&image, half);
    }
    for (int index = 0; index < 2 * SPOT_LEVELS * 5; index++)
        add_value(sums, values[index / 5 / SPOT_LEVELS][index / 5 % SPOT_LEVELS][index % 5]);
}
