/* ---- Aggregated channels, row by row: a few values from 0 to 127 for each cell of 2x2 pixels ---- */

enum { BRIGHTNESS, MAGNITUDE, ORIENTATIONS, SUMS = ORIENTATIONS + 6 };
enum { PIXEL_ROWS = 8, SUM_ROWS = 5, CHANNEL_COLUMNS = ROW_PIXELS / 2 };

typedef uint16_t sum_row[SUMS][CHANNEL_COLUMNS];
typedef uint8_t cell_row[CHANNELS + 1]
                        [CHANNEL_COLUMNS]; /* the last channel is 0: what a tree compares a lone cell to */

typedef struct {
    uint8_t pixels[PIXEL_ROWS][PLANES][ROW_PIXELS];
    sum_row sums[SUM_ROWS];
    sum_row down, around; /* brightness and magnitude over 5 cells, and the orientations over 3, weighed 1 2 1 */
} channel_rows;

/* Votes are summed in pairs, one in each half of a word. */
typedef struct {
    uint32_t axes;    /* for 0 and 90 degrees */
    uint32_t falling; /* for 30 and 60 */
    uint32_t rising;  /* for 150 and 120 */
    uint32_t magnitude;
} votes;

static inline uint32_t above_zero(int32_t value) { return (uint32_t)MAX(value, 0); }

/* An orientation gets the gradient's projection on it, less 7/8 of the largest. That leaves only the nearest axis,
 * on which it is 8 * longer, and the slants at 30 degrees from it (7 * longer + 4 * shorter) and at 60 (4 and 7).
 * `half` is where that axis lies in a word. Returns the slants' votes. */
static inline uint32_t add_octant(votes *sum, int32_t longer, int32_t shorter, int half) {
    int32_t near = 7 * longer + 4 * shorter, eighth = near >> 3;
    if (4 * shorter <= longer) {
        sum->magnitude += 8 * (uint32_t)longer;
        sum->axes += (uint32_t)longer << half;
        return 4 * (uint32_t)shorter << half;
    }
    sum->magnitude += (uint32_t)near;
    sum->axes += above_zero(eighth + longer - 4 * shorter) << half;
    return (uint32_t)eighth << half | above_zero(eighth - 3 * (longer - shorter)) << (16 - half);
}

static inline void add_votes(votes *sum, int32_t across, int32_t down) {
    int32_t wide = abs(across), high = abs(down);
    uint32_t slants = wide >= high ? add_octant(sum, wide, high, 0) : add_octant(sum, high, wide, 16);
    if ((across ^ down) < 0) sum->rising += slants;
    else sum->falling += slants;
}

/* From the two rows of pixels of a row of cells, and one more on either side. They lie in two pairs. */
static void sum_cells(const uint8_t *above, const uint8_t *lower, int columns, sum_row *restrict out) {
    const uint8_t *upper = above + PLANES * ROW_PIXELS, *below = lower + PLANES * ROW_PIXELS;
    for (int cell = 0; cell < columns; cell++) {
        int x = 2 * cell + 1;
        votes sum = {0, 0, 0, 0};
        add_votes(&sum, upper[x + 1] - upper[x - 1], lower[x] - above[x]);
        add_votes(&sum, upper[x + 2] - upper[x], lower[x + 1] - above[x + 1]);
        add_votes(&sum, lower[x + 1] - lower[x - 1], below[x] - upper[x]);
        add_votes(&sum, lower[x + 2] - lower[x], below[x + 1] - upper[x + 1]);
        (*out)[BRIGHTNESS][cell] = (uint16_t)(upper[x] + upper[x + 1] + lower[x] + lower[x + 1]);
        (*out)[MAGNITUDE][cell] = (uint16_t)(sum.magnitude >> 4);
        (*out)[ORIENTATIONS + 0][cell] = (uint16_t)sum.axes;
        (*out)[ORIENTATIONS + 1][cell] = (uint16_t)sum.falling;
        (*out)[ORIENTATIONS + 2][cell] = (uint16_t)(sum.falling >> 16);
        (*out)[ORIENTATIONS + 3][cell] = (uint16_t)(sum.axes >> 16);
        (*out)[ORIENTATIONS + 4][cell] = (uint16_t)(sum.rising >> 16);
        (*out)[ORIENTATIONS + 5][cell] = (uint16_t)sum.rising;
    }
}

/* Two neighbouring sums as one word. They never carry into each other. */
static inline uint32_t two_sums(sum_row *row, int sum, int x) { return word_at(&(*row)[sum][x]); }

/* Sum five places for brightness and magnitude, or the middle three for an orientation. */
#define SMOOTHED(sum, first, second, middle, fourth, fifth)                                                            \
    ((second) + (middle) + (fourth) + ((sum) < ORIENTATIONS ? (first) + (fifth) : (middle)))

static void sum_down(sum_row *top, sum_row *above, sum_row *here, sum_row *below, sum_row *bottom, int columns,
                     sum_row *restrict out) {
    for (int x = 0; x < columns; x += 2) UNROLLED for (int sum = 0; sum < SUMS; sum++) {
            uint32_t both = SMOOTHED(sum, two_sums(top, sum, x), two_sums(above, sum, x), two_sums(here, sum, x),
                                     two_sums(below, sum, x), two_sums(bottom, sum, x));
            memcpy(&(*out)[sum][x], &both, sizeof both);
        }
}

static void sum_across(sum_row *row, int columns, sum_row *restrict out) {
    UNROLLED for (int sum = 0; sum < SUMS; sum++) for (int x = 0; x < columns; x += 2) {
        uint32_t both = SMOOTHED(sum, two_sums(row, sum, x), two_sums(row, sum, x + 1), two_sums(row, sum, x + 2),
                                 two_sums(row, sum, x + 3), two_sums(row, sum, x + 4));
        memcpy(&(*out)[sum][x], &both, sizeof both);
    }
}

/* In two steps, which compilers know as one saturating instruction. */
static inline int32_t cell_value(int32_t value) {
    value = MIN(value, 127);
    return MAX(value, 0);
}

static void normalise(sum_row *here, sum_row *around, int columns, cell_row *restrict out) {
    for (int x = 0; x < columns; x++) {
        int32_t gain = (int32_t)(65535.0f * CONTRAST_FLOOR / (float)((*around)[MAGNITUDE][x] + CONTRAST_FLOOR));
        int32_t brightness = (*here)[BRIGHTNESS][x + 2], detail = brightness * 25 - (*around)[BRIGHTNESS][x];
        (*out)[0][x] = (uint8_t)(brightness >> 3);
        (*out)[1][x] = (uint8_t)cell_value(127 - (gain >> 8));
        (*out)[2][x] = (uint8_t)cell_value((detail * (gain >> 3) >> 16) + 64);
        (*out)[3][x] = (uint8_t)cell_value((*here)[MAGNITUDE][x + 2] * 6 * gain >> 16);
        UNROLLED for (int sum = ORIENTATIONS; sum < SUMS;
                      sum++)(*out)[sum + 2][x] = (uint8_t)cell_value((*around)[sum][x] * (gain >> 2) >> 16);
        (*out)[CHANNELS][x] = 0;
    }
}

static inline void add_tints(const uint8_t *upper, const uint8_t *lower, int columns, uint8_t *restrict out) {
    for (int x = 0; x < columns; x++)
        out[x] = (uint8_t)cell_value(((upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1]) >> 2) + 64 -
                                     NEUTRAL);
}

/* The row of cells that pixel row y completes, counting from the top of the margin, or negative if there is none. */
static inline int completed_row(int y) { return y % 2 ? (y - 1) / 2 - CHANNEL_MARGIN : -1; }

/* Take in `pixels[y % PIXEL_ROWS]`, and write the row of cells that it completes, if any, to `out`. */
static void add_channel_row(channel_rows *rows, int y, int columns, cell_row *out) {
    uint8_t (*pixels)[PLANES][ROW_PIXELS] = rows->pixels;
    sum_row *sums = rows->sums;
    int row = completed_row(y);
    if (y < 3 || y % 2 == 0) return;
    sum_cells((uint8_t *)&pixels[(y - 3) % PIXEL_ROWS], (uint8_t *)&pixels[(y - 1) % PIXEL_ROWS], columns + 4,
              &sums[(row + 4) % SUM_ROWS]);
    if (row < 0) return;
    sum_down(&sums[row % SUM_ROWS], &sums[(row + 1) % SUM_ROWS], &sums[(row + 2) % SUM_ROWS],
             &sums[(row + 3) % SUM_ROWS], &sums[(row + 4) % SUM_ROWS], columns + 4, &rows->down);
    sum_across(&rows->down, columns, &rows->around);
    normalise(&sums[(row + 2) % SUM_ROWS], &rows->around, columns, out);
    for (int plane = 1; plane < PLANES; plane++)
        add_tints(pixels[(2 * row + CHANNEL_MARGIN) % PIXEL_ROWS][plane] + CHANNEL_MARGIN,
                  pixels[(2 * row + CHANNEL_MARGIN + 1) % PIXEL_ROWS][plane] + CHANNEL_MARGIN, columns,
                  (*out)[GREY_CHANNELS + plane - 1]);
}
