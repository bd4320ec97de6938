/* ---- Boosted trees of depth 3 on the channels ---- */

typedef struct {
    channel_rows rows;
    int8_t cells[TALLEST][STRIP_CELLS][CHANNELS];
} scanner;

static void add_row(scanner *scan, const strip *part, int y, int columns) {
    int row;
    for (int plane = 0; plane < PLANES; plane++) strip_row(part, plane, y, scan->rows.pixels[y % PIXEL_ROWS][plane]);
    row = add_channel_row(&scan->rows, y, columns);
    for (int x = 0; row >= 0 && x < columns; x++) normalise_cell(&scan->rows, row, x, scan->cells[row % TALLEST][x]);
}

/* A place is row * WIDEST * CHANNELS + column * CHANNELS + channel in the window, or NO_CELL. */
static int cell_at(const scanner *scan, int x, int y, int place) {
    const int8_t *row = (const int8_t *)scan->cells[(y + place / (WIDEST * CHANNELS)) % TALLEST];
    return place == NO_CELL ? 0 : row[x * CHANNELS + place % (WIDEST * CHANNELS)];
}

static float window_margin(const scanner *scan, int shape, int x, int y) {
    int32_t sum = 0, batch;
    for (batch = batch_starts[shape]; batch < batch_starts[shape + 1]; batch++) {
        for (int32_t tree = batch * BATCH; tree < (batch + 1) * BATCH; tree++) {
            int node = 0;
            while (node < NODES) {
                int32_t index = tree * NODES + node;
                int difference = cell_at(scan, x, y, places[2 * index]) - cell_at(scan, x, y, places[2 * index + 1]);
                node = 2 * node + 1 + (difference > thresholds[index]);
            }
            sum += leaves[tree * (NODES + 1) + node - NODES];
        }
        sum = CLAMP(sum, INT16_MIN, INT16_MAX);
        if (sum < rejection_thresholds[batch]) return -1;
    }
    return (float)(sum - rejection_thresholds[batch - 1]) * (float)UNIT;
}
