/* ---- Aggregated channels, row by row: a few values from 0 to 127 for each cell of 2x2 pixels ---- */

enum { BRIGHTNESS, MAGNITUDE, ORIENTATIONS, SUMS = 8, PIXEL_ROWS = 8, SUM_ROWS = 5 };

typedef struct {
    uint8_t pixels[PIXEL_ROWS][PLANES][2 * CHANNEL_COLUMNS + 2 * CHANNEL_MARGIN];
    uint16_t sums[SUM_ROWS][CHANNEL_COLUMNS + 4][SUMS];
} channel_rows;

static void add_votes(int across, int down, uint16_t *sums) {
    int sizes[6] = {8 * across, 7 * across + 4 * down, 4 * across + 7 * down,
                    8 * down,   7 * down - 4 * across, 4 * down - 7 * across};
    int largest = 0;
    for (int index = 0; index < 6; index++) {
        sizes[index] = abs(sizes[index]);
        largest = MAX(largest, sizes[index]);
    }
    sums[MAGNITUDE] += largest;
    for (int index = 0; index < 6; index++) sums[ORIENTATIONS + index] += MAX(sizes[index] - largest + largest / 8, 0);
}

static void sum_cells(channel_rows *rows, int row, int columns) {
    for (int cell = 0; cell < columns; cell++) {
        uint16_t *sums = rows->sums[row % SUM_ROWS][cell];
        memset(sums, 0, SUMS * sizeof *sums);
        for (int y = 2 * row + 1; y < 2 * row + 3; y++) {
            const uint8_t *here = rows->pixels[y % PIXEL_ROWS][0];
            const uint8_t *above = rows->pixels[(y - 1) % PIXEL_ROWS][0], *below = rows->pixels[(y + 1) % PIXEL_ROWS][0];
            for (int x = 2 * cell + 1; x < 2 * cell + 3; x++) {
                sums[BRIGHTNESS] += here[x];
                add_votes(here[x + 1] - here[x - 1], below[x] - above[x], sums);
            }
        }
        sums[MAGNITUDE] >>= 4;
    }
}

static int8_t cell_value(int32_t value) { return (int8_t)CLAMP(value, 0, 127); }

static void normalise_cell(const channel_rows *rows, int row, int column, int8_t *out) {
    const uint16_t *centre = rows->sums[(row + 2) % SUM_ROWS][column + 2];
    int32_t around[SUMS] = {0}, gain, detail;
    for (int y = 0; y < 5; y++)
        for (int x = 0; x < 5; x++) {
            const uint16_t *sums = rows->sums[(row + y) % SUM_ROWS][column + x];
            int weight = (2 - abs(x - 2)) * (2 - abs(y - 2));
            around[BRIGHTNESS] += sums[BRIGHTNESS];
            around[MAGNITUDE] += sums[MAGNITUDE];
            for (int index = ORIENTATIONS; weight && index < SUMS; index++) around[index] += weight * sums[index];
        }
    gain = (int32_t)(65535.0f * CONTRAST_FLOOR / (float)(around[MAGNITUDE] + CONTRAST_FLOOR));
    detail = (centre[BRIGHTNESS] * 25 - around[BRIGHTNESS]) * (gain >> 3);
    out[0] = cell_value(centre[BRIGHTNESS] >> 3);
    out[1] = cell_value(127 - (gain >> 8));
    out[2] = cell_value((detail + 64 * 65536) / 65536);
    out[3] = cell_value((centre[MAGNITUDE] * 6 * gain) >> 16);
    for (int index = 0; index < 6; index++) out[4 + index] = cell_value((around[ORIENTATIONS + index] * (gain >> 2)) >> 16);
    for (int plane = 1; plane < PLANES; plane++) {
        int x = 2 * column + CHANNEL_MARGIN, y = 2 * row + CHANNEL_MARGIN;
        const uint8_t *upper = rows->pixels[y % PIXEL_ROWS][plane], *lower = rows->pixels[(y + 1) % PIXEL_ROWS][plane];
        out[GREY_CHANNELS + plane - 1] = cell_value((upper[x] + upper[x + 1] + lower[x] + lower[x + 1]) / 4 + 64 - NEUTRAL);
    }
}

/* Take in pixel row y, counted from the margin's top. The row of cells that is then ready to normalise, or negative. */
static int add_channel_row(channel_rows *rows, int y, int columns) {
    if (y < 3 || y % 2 == 0) return -1;
    sum_cells(rows, (y - 3) / 2, columns + 4);
    return (y - 3) / 2 - 4;
}
