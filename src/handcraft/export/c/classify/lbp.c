/* ---- Histograms of local binary patterns with eight neighbours ---- */

static int32_t grey_or_zero(const model_image *image, int x, int y) {
    return x < 0 || y < 0 || x >= image->width || y >= image->height ? 0 : grey_at(image, x, y);
}

/* The mean absolute difference of pixels `gap` apart, in the units of the samples. */
static float mean_contrast(const model_image *image, int gap) {
    int64_t sum = 0, count = 0;
    for (int y = 0; y < image->height; y++)
        for (int x = 0; x < image->width; x++) {
            int here = grey_at(image, x, y), across = x + gap < image->width, down = y + gap < image->height;
            if (across) sum += abs(here - grey_at(image, x + gap, y));
            if (down) sum += abs(here - grey_at(image, x, y + gap));
            count += across + down;
        }
    return (float)((double)MAX(sum, 1) / (double)MAX(count, 1) * LBP_UNIT);
}

/* A bilinear sample is measured from its nearest pixel, which keeps its sign exact in 32 bits. */
static void count_pattern(const model_image *image, int x, int y, int circle, float contrast, uint32_t *counts) {
    int32_t centre = grey_at(image, x, y);
    int signs = 0, sizes = 0;
    for (int point = 8 * circle; point < 8 * circle + 8; point++) {
        int row = lbp_places[4 * point], column = lbp_places[4 * point + 1];
        int top = lbp_places[4 * point + 2], left = lbp_places[4 * point + 3];
        const float *slopes = lbp_slopes + 4 * point;
        int32_t difference = (grey_or_zero(image, x + column, y + row) - centre) * LBP_UNIT, twist = 0;
        if (slopes[0] != 0 || slopes[1] != 0) {
            int32_t a = grey_or_zero(image, x + left, y + top), b = grey_or_zero(image, x + left + 1, y + top);
            int32_t c = grey_or_zero(image, x + left, y + top + 1), d = grey_or_zero(image, x + left + 1, y + top + 1);
            twist = d - c - b + a;
            difference += (int32_t)slopes[0] * (column == left ? c - a : d - b) +
                          (int32_t)slopes[1] * (row == top ? b - a : d - c) + (int32_t)slopes[2] * twist;
        }
        if ((float)difference >= -slopes[3] * (float)twist - (float)LBP_TIE_MARGIN) signs |= lbp_bits[point];
        if (fabsf((float)difference) >= contrast) sizes |= lbp_bits[point];
    }
    counts[lbp_labels[signs]]++;
    if (LBP_SPAN > LBP_BINS) {
        counts[LBP_BINS + lbp_labels[sizes]]++;
        counts[2 * LBP_BINS + lbp_uniform[signs] * LBP_UNIFORM_BINS + lbp_uniform[sizes]]++;
    }
}

static void describe_circle(const model_image *image, int circle, uint32_t *counts, tally *sums) {
    int margin = lbp_margins[circle];
    int width = MAX(image->width - 2 * margin, 0), height = MAX(image->height - 2 * margin, 0);
    float contrast = mean_contrast(image, lbp_gaps[circle]);
    for (int row = 0; row < LBP_ROWS; row++)
        for (int column = 0; column < LBP_COLUMNS; column++) {
            int32_t pixels = 0;
            memset(counts, 0, LBP_SPAN * sizeof *counts);
            for (int y = row * height / LBP_ROWS; y < (row + 1) * height / LBP_ROWS; y++)
                for (int x = column * width / LBP_COLUMNS; x < (column + 1) * width / LBP_COLUMNS; x++, pixels++)
                    count_pattern(image, x + margin, y + margin, circle, contrast, counts);
            add_shares(sums, counts, LBP_SPAN, pixels);
        }
}

static void describe_lbp(model_image image, uint8_t *spare, tally *sums) {
    uint32_t *counts = take(&spare, LBP_SPAN * sizeof *counts);
    for (int level = 0; level < LBP_LEVELS; level++) {
        if (level) image = halve(&image, grey_at, spare); /* later levels overwrite what has been read */
        for (int circle = 0; circle < LBP_CIRCLES; circle++) describe_circle(&image, circle, counts, sums);
    }
}
