/* ---- Long, thin, slightly winding lines. The dark and the bright response share a word, one in each half. ---- */

enum { PAD = 20 }; /* pixels: as far as a cell's ridges look */
enum { HELD = 7 };

/* The last rows of one plane, mirrored beyond the image. Each is held twice, so that the last HELD lie in order. */
typedef struct {
    const model_image *image;
    int pitch;
    uint8_t *rows, *converted;
} row_reader;

static inline int mirrored(int index, int size) {
    int inside = index < 0 ? -1 - index : MIN(index, 2 * size - 1 - index);
    return CLAMP(inside, 0, size - 1);
}

/* Read row y, and return its pixel 0. The rows read just before lie above it. */
static const uint8_t *read_row(const row_reader *reader, int plane, int y) {
    int width = reader->image->width;
    const uint8_t *source = planes_of_row(reader->image, 0, mirrored(y, reader->image->height), width,
                                          reader->converted) +
                            plane;
    uint8_t *row = reader->rows + (y + HELD * PAD) % HELD * reader->pitch + PAD;
    UNROLLED for (int x = 0; x < width; x++) row[x] = source[x * PLANES];
    for (int x = 0; x < PAD; x++) row[-1 - x] = row[MIN(x, width - 1)];
    for (int x = 0, count = reader->pitch - PAD - width; x < count; x++) row[width + x] = row[MAX(width - 1 - x, 0)];
    memcpy(row - PAD + HELD * reader->pitch, row - PAD, reader->pitch);
    return row + HELD * reader->pitch;
}

/* The steps in those rows along one of the four directions, and across it. */
static inline int step_along(int direction, int pitch) {
    return direction == 1 ? 1 : pitch + (direction ? 2 * direction - 5 : 0);
}

static inline int step_across(int direction, int pitch) { return step_along(direction ^ 1, pitch); }

/* In each half: a - b, or 0 if that is negative. Halves hold 15 bits. */
static inline uint32_t excess(uint32_t a, uint32_t b) {
#if HAS_PAIRS
    return __uqsub16(a, b);
#else
    uint32_t difference = (a | 0x80008000u) - b, signs = difference & 0x80008000u;
    return difference & (signs - (signs >> 15));
#endif
}

static inline uint32_t greater(uint32_t a, uint32_t b) { return b + excess(a, b); }

static inline int32_t smoothed(const uint8_t *pixel, int along) { return pixel[-along] + 2 * *pixel + pixel[along]; }

/* How much darker, or brighter, each pixel is than both its sides. */
static void respond(const uint8_t *pixel, int along, int across, int count, uint32_t *restrict out) {
    for (int x = 0; x < count; x++, pixel++) {
        int32_t middle = smoothed(pixel, along), before = smoothed(pixel - 2 * across, along) - middle;
        int32_t after = smoothed(pixel + 2 * across, along) - middle;
        out[x] = (before ^ after) < 0 ? 0
                 : before < 0         ? (uint32_t)-MAX(before, after) << 18
                                      : (uint32_t)MIN(before, after) << 2;
    }
}

/* The weaker of two opposite responses counts three times. */
static inline uint32_t paired(uint32_t first, uint32_t second) {
    return 3 * first + second - 2 * excess(first, second);
}

/* The best of three pairs, whose rows are given in order. */
static void lengthen(const uint32_t *const *rows, int count, uint32_t *restrict out) {
    const uint32_t *a = rows[0], *b = rows[1], *c = rows[2], *d = rows[3], *e = rows[4], *f = rows[5];
    UNROLLED for (int x = 0; x < count; x++)
        out[x] = greater(paired(a[x], b[x]), greater(paired(c[x], d[x]), paired(e[x], f[x]))) >> 2 & 0x3FFF3FFFu;
}

/* Pixel 0 of row y of a pass. Each pass has a ring of the rows that the next one reads, and the last a single row. */
static uint32_t *ridge_row(uint32_t *rings, int pitch, int pass, int y) {
    int held = ridge_rings[pass + 1] - ridge_rings[pass];
    return rings + (ridge_rings[pass] + (y + held * PAD) % held) * pitch + PAD;
}

/* Take in pixel row y, and take each pass one row further. Returns the row of ridges that this completes, if any:
 * the one that lies `ridge_lag` rows higher. Only the pixels from `first` to `last`, both ways, are wanted of it. */
static const uint32_t *add_ridge_row(const row_reader *reader, uint32_t *rings, int direction, int y, int first,
                                     int last) {
    const int8_t *reaches = ridge_reaches +
                            direction * 2 * (RIDGE_PASSES + 1); /* (y, x) that later passes look beyond */
    const uint8_t *pixels = read_row(reader, 0, y) - HELD / 2 * reader->pitch;
    int pitch = reader->pitch;
    uint32_t *out = NULL;
    for (int pass = 0; pass <= RIDGE_PASSES; pass++) {
        int row = y - HELD / 2 - reaches[0] + reaches[2 * pass], left = first - reaches[2 * pass + 1];
        int count = last + reaches[2 * pass + 1] - left + 1;
        const uint32_t *rows[6];
        if (row < first - reaches[2 * pass]) return NULL;
        out = ridge_row(rings, pitch, pass, row);
        if (!pass) {
            respond(pixels + left, step_along(direction, pitch), step_across(direction, pitch), count, out + left);
            continue;
        }
        for (int index = 0; index < 6; index++) {
            const int8_t *step = ridge_steps + ((direction * RIDGE_PASSES + pass - 1) * 3 + index / 2) * 2;
            int sign = index % 2 ? 1 : -1;
            rows[index] = ridge_row(rings, pitch, pass - 1, row + sign * step[0]) + left + sign * step[1];
        }
        lengthen(rows, count, out + left);
    }
    return out;
}

static int ridge_lag(int direction) { return HELD / 2 + ridge_reaches[direction * 2 * (RIDGE_PASSES + 1)]; }
