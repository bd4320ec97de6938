/* ---- HOG with hard bins, in scikit-image's order ---- */

enum { HOG_VALUES = HOG_BLOCK_X * HOG_BLOCK_Y * HOG_BINS };

/* Add the gradient of the pixel's strongest channel to its bin. There is no gradient across the image's edge. */
static void add_gradient(const model_image *image, int x, int y, float *bins) {
    int across = x > 0 && x < image->width - 1, down = y > 0 && y < image->height - 1, bin = 0;
    int32_t dx = 0, dy = 0;
    float key;
    for (int channel = 0; channel < channel_count(image); channel++) {
        int32_t new_dx = channel_at(image, x + across, y, channel) - channel_at(image, x - across, y, channel);
        int32_t new_dy = channel_at(image, x, y + down, channel) - channel_at(image, x, y - down, channel);
        if (new_dx * new_dx + new_dy * new_dy > dx * dx + dy * dy) dx = new_dx, dy = new_dy;
    }
    if (!dx && !dy) return;
    key = (float)dx / (fabsf((float)dx) + fabsf((float)dy)); /* the way round a diamond grows with the angle */
    key = (dy ? dy : dx) < 0 ? key + (HOG_SIGNED ? 3 : 1) : 1 - key;
    while (bin < HOG_BINS - 1 && key >= hog_edges[bin]) bin++;
    bins[bin] += sqrtf((float)(dx * dx + dy * dy)) / (HOG_CELL_X * HOG_CELL_Y);
}

static void describe_hog(const void *settings, model_image image, uint8_t *spare, tally *sums) {
    int columns = image.width / HOG_CELL_X, rows = image.height / HOG_CELL_Y;
    size_t bytes = sizeof(float) * columns * rows * HOG_BINS;
    float *cells = memset(take(&spare, bytes), 0, bytes), *block = take(&spare, HOG_VALUES * sizeof *block);
    (void)settings;
    for (int y = 0; y < rows * HOG_CELL_Y; y++)
        for (int x = 0; x < columns * HOG_CELL_X; x++)
            add_gradient(&image, x, y, cells + (y / HOG_CELL_Y * columns + x / HOG_CELL_X) * HOG_BINS);
    for (int y = 0; y + HOG_BLOCK_Y <= rows; y++)
        for (int x = 0; x + HOG_BLOCK_X <= columns; x++) {
            for (int row = 0; row < HOG_BLOCK_Y; row++)
                memcpy(block + row * HOG_BLOCK_X * HOG_BINS, cells + ((y + row) * columns + x) * HOG_BINS,
                       HOG_BLOCK_X * HOG_BINS * sizeof *block);
            scale_and_cap(block, HOG_VALUES, 1 / sqrtf(squared_length(block, HOG_VALUES) + 1e-10f), HOG_CLIP);
            scale_and_cap(block, HOG_VALUES, 1 / sqrtf(squared_length(block, HOG_VALUES) + 1e-10f), 1);
            for (int index = 0; index < HOG_VALUES; index++) add_value(sums, block[index]);
        }
}
