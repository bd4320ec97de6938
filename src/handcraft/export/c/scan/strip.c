/* ---- A strip of a pyramid level. Levels are never stored: their rows are resized from an octave when needed. ---- */

/* A level is less than twice as small as its octave, but for rounding. */
enum { SOURCE_VALUES = (2 * STRIP_PIXELS + 8) * PLANES };

typedef struct {
    uint16_t before, weight; /* a source pixel, and the next one's share in 256ths */
} tap;

typedef struct {
    const model_image *source;
    int width, height; /* of the level, whose edges repeat beyond it */
    int top, columns;
    int first, count; /* the source columns that it draws on */
    tap taps[STRIP_PIXELS];
    int held[2]; /* the even and the odd source row that were read last */
    const uint8_t *rows[2];
    uint8_t converted[2][SOURCE_VALUES];
    uint16_t line[SOURCE_VALUES + PLANES]; /* those two blended */
} strip;

static tap resize_tap(int32_t place, int32_t source_size, int32_t size) {
    /* The position is (place + 1/2) * source_size / size - 1/2, and its fraction is rounded half to even. */
    int32_t whole = 2 * size, position = (2 * CLAMP(place, -1, size) + 1) * source_size - size, share;
    tap found;
    position = CLAMP(position, 0, (source_size - 1) * whole);
    share = position % whole * 256;
    found.before = (uint16_t)(position / whole);
    found.weight = (uint16_t)((share + size - 1 + share / whole % 2) / whole);
    return found;
}

static void place_strip(strip *part, int left, int top, int columns) {
    int source_width = part->source->width;
    part->top = top;
    part->columns = columns;
    part->first = resize_tap(left, source_width, part->width).before;
    for (int x = 0; x < columns; x++) {
        part->taps[x] = resize_tap(left + x, source_width, part->width);
        part->taps[x].before = (uint16_t)(part->taps[x].before - part->first);
    }
    part->count = MIN(part->taps[columns - 1].before + 2, source_width - part->first);
    memset(part->line + part->count * PLANES, 0, PLANES * sizeof *part->line); /* read with a weight of 0 */
    part->held[0] = part->held[1] = -1;
}

static const uint8_t *source_row(strip *part, int y) {
    if (part->held[y % 2] != y)
        part->rows[y % 2] = planes_of_row(part->source, part->first, y, part->count, part->converted[y % 2]);
    part->held[y % 2] = y;
    return part->rows[y % 2];
}

static void blend_rows(const uint8_t *upper, const uint8_t *lower, int share, int count, uint16_t *restrict line) {
    UNROLLED for (int at = 0; at < count; at++) line[at] = (uint16_t)(upper[at] * (256 - share) + lower[at] * share);
}

/* Row y of the strip, into `out[plane]`. */
static void strip_row(strip *part, int y, uint8_t (*restrict out)[ROW_PIXELS]) {
    tap down = resize_tap(part->top + y, part->source->height, part->height);
    const uint8_t *upper = source_row(part, down.before), *lower = source_row(part, down.before + (down.weight > 0));
    blend_rows(upper, lower, down.weight, part->count * PLANES, part->line);
    UNROLLED for (int x = 0, columns = part->columns; x < columns; x++) {
        const uint16_t *left = part->line + part->taps[x].before * PLANES;
        int32_t share = part->taps[x].weight;
        UNROLLED for (int plane = 0; plane < PLANES; plane++)
            out[plane][x] = (uint8_t)((left[plane] * (256 - share) + left[plane + PLANES] * share + 32768) >> 16);
    }
}
