/* ---- A joint histogram of colours ---- */

/* amount * top / divisor by a reciprocal rounded to 12 bits, as OpenCV has it. */
static int scaled(int32_t amount, int32_t top, int32_t divisor) {
    int32_t reciprocal = divisor ? (top * 8192 + divisor) / (2 * divisor) : 0;
    return (int)((amount * reciprocal + 2048 + HUES * 4096) / 4096) - HUES;
}

static int32_t colour_bin(const model_image *image, int x, int y) {
    int red = channel_at(image, x, y, 0), tinted = channel_count(image) == 3;
    int green = tinted ? channel_at(image, x, y, 1) : red, blue = tinted ? channel_at(image, x, y, 2) : red;
    int value = MAX(MAX(red, green), blue), spread = value - MIN(MIN(red, green), blue), hue;
    if (!COLOR_HSV) return color_tables[red] + color_tables[256 + green] + color_tables[512 + blue];
    hue = value == red ? green - blue : value == green ? blue - red + 2 * spread : red - green + 4 * spread;
    hue = (scaled(hue, HUES / 6, spread) + HUES) % HUES;
    return color_tables[hue] + color_tables[256 + scaled(spread, 255, value)] + color_tables[512 + value];
}

static void describe_color(const void *settings, model_image image, uint8_t *spare, tally *sums) {
    uint32_t *counts = take(&spare, COLOR_BINS * sizeof *counts);
    (void)settings;
    for (int row = 0; row < COLOR_ROWS; row++)
        for (int column = 0; column < COLOR_COLUMNS; column++) {
            int left = column * image.width / COLOR_COLUMNS, right = (column + 1) * image.width / COLOR_COLUMNS;
            int top = row * image.height / COLOR_ROWS, bottom = (row + 1) * image.height / COLOR_ROWS;
            memset(counts, 0, COLOR_BINS * sizeof *counts);
            for (int y = top; y < bottom; y++)
                for (int x = left; x < right; x++) counts[colour_bin(&image, x, y)]++;
            add_shares(sums, counts, COLOR_BINS, (int32_t)(right - left) * (bottom - top));
        }
}
