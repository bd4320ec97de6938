/* ---- Histograms of local binary patterns with eight neighbours ---- */

/* A neighbour is a bilinear sample. Its row of a table holds where its top left pixel is, and the four weights. */
enum { POINT_ROW, POINT_COLUMN, POINT_WEIGHTS, POINT_VALUES = POINT_WEIGHTS + 4, POINTS = 8 };

typedef struct {
    const int32_t *points;
    const uint8_t *bins_of; /* each code's bin, and then its uniform one. A code has a bit for each point. */
    int small_radius;       /* 1 or 2, or else 0 */
    int reach, margin;      /* the margin of the image is skipped; beyond the image lies 0 */
    int gap;                /* of the pixels whose mean difference is the contrast */
} lbp_circle;

typedef struct {
    int first_circle, circle_count, levels, rows, columns;
    int bins, span; /* of the signs, and of a whole histogram: it may go on with the sizes, and with both jointly */
} lbp_settings;

static const lbp_circle lbp_circles[] = LBP_CIRCLES;
static const lbp_settings lbp_parts[] = LBP_PARTS;

static uint32_t sum_of_differences(const uint8_t *first, const uint8_t *second, int count) {
    uint32_t sum = 0;
    int x = 0;
#if HAS_PAIRS
    for (; x + 4 <= count; x += 4) sum = __usada8(word_at(first + x), word_at(second + x), sum);
#endif
    for (; x < count; x++) sum += (uint32_t)abs(first[x] - second[x]);
    return sum;
}

/* The mean absolute difference of pixels `gap` apart, in the units of the samples. */
static int32_t mean_contrast(const model_image *image, int gap, uint8_t *rows) {
    int64_t sum = 0, count = 0;
    int across = MAX(image->width - gap, 0);
    for (int y = 0; y < image->height; y++) {
        const uint8_t *here = planes_of_row(image, 0, y, image->width, rows);
        sum += sum_of_differences(here, here + image->width - across, across);
        count += across;
        if (y + gap >= image->height) continue;
        sum += sum_of_differences(here, planes_of_row(image, 0, y + gap, image->width, rows + image->width),
                                  image->width);
        count += image->width;
    }
    return (int32_t)((MAX(sum, 1) * LBP_UNIT + MAX(count, 1) - 1) / MAX(count, 1));
}

typedef struct {
    uint32_t darker, smaller; /* than the centre, and in its difference than the contrast */
} lbp_codes;

static inline void add_bits(lbp_codes *codes, int32_t difference, int32_t contrast) {
    codes->darker = codes->darker << 1 | (uint32_t)difference >> 31;
    codes->smaller = codes->smaller << 1 | (uint32_t)(abs(difference) - contrast) >> 31;
}

/* Of any circle. */
static lbp_codes sample_circle(const uint8_t *here, int pitch, const int32_t *points, int32_t contrast) {
    lbp_codes codes = {0, 0};
    for (const int32_t *point = points; point < points + POINTS * POINT_VALUES; point += POINT_VALUES) {
        const uint8_t *top = here + point[POINT_ROW] * pitch + point[POINT_COLUMN];
        const int32_t *weights = point + POINT_WEIGHTS;
        int32_t sample = top[0] * weights[0] + top[1] * weights[1] + top[pitch] * weights[2] +
                         top[pitch + 1] * weights[3];
        add_bits(&codes, sample - *here * LBP_UNIT, contrast);
    }
    return codes;
}

/* The same for a radius of 1 or 2, in half the time: four points lie on pixels, and the others are mirror images of
 * the one above and to the right. */
static INLINED lbp_codes sample_small_circle(const uint8_t *here, int pitch, int radius, const int32_t *weights,
                                             int32_t contrast) {
    static const int8_t axes[4][2] = {{1, 0}, {0, -1}, {-1, 0}, {0, 1}},
                        slants[4][2] = {{1, -1}, {-1, -1}, {-1, 1}, {1, 1}};
    lbp_codes codes = {0, 0};
    int32_t centre = *here, whole_contrast = (contrast + LBP_UNIT - 1) / LBP_UNIT;
    UNROLLED for (int point = 0; point < 4; point++)
        add_bits(&codes, here[radius * (axes[point][0] + axes[point][1] * pitch)] - centre, whole_contrast);
    UNROLLED for (int point = 0; point < 4; point++) {
        int across = slants[point][0], down = slants[point][1] * pitch;
        const uint8_t *inner = here + (radius - 1) * (across + down);
        int32_t sample = (inner[across] + inner[down]) * weights[0] + inner[across + down] * weights[1] +
                         *inner * weights[2];
        add_bits(&codes, sample - centre * LBP_UNIT, contrast);
    }
    return codes;
}

/* Count the patterns of `count` pixels in a row. */
static INLINED void count_run(const lbp_settings *lbp, const lbp_circle *circle, int radius, const uint8_t *here,
                              int pitch, int count, int32_t contrast, uint32_t *restrict counts) {
    const int32_t *slanted = circle->points + POINTS / 2 * POINT_VALUES;
    const uint8_t *bins_of = circle->bins_of;
    const int bins = lbp->bins, completed = lbp->span > bins;
    for (; count--; here++) {
        lbp_codes codes = radius ? sample_small_circle(here, pitch, radius, slanted + POINT_WEIGHTS, contrast)
                                 : sample_circle(here, pitch, circle->points, contrast);
        counts[bins_of[codes.darker]]++;
        if (!completed) continue;
        counts[bins + bins_of[codes.smaller]]++;
        counts[2 * bins + bins_of[256 + codes.darker] * LBP_UNIFORM_BINS + bins_of[256 + codes.smaller]]++;
    }
}

/* With a constant radius, the neighbours lie at constant offsets. */
static void count_patterns(const lbp_settings *lbp, const lbp_circle *circle, const uint8_t *here, int pitch, int count,
                           int32_t contrast, uint32_t *restrict counts) {
    if (circle->small_radius == 1) count_run(lbp, circle, 1, here, pitch, count, contrast, counts);
    else if (circle->small_radius == 2) count_run(lbp, circle, 2, here, pitch, count, contrast, counts);
    else count_run(lbp, circle, 0, here, pitch, count, contrast, counts);
}

/* Move the `held` rows up by one, and make the image's row y the last, with `reach` zeros before it. */
static void roll_rows(const model_image *image, int y, int reach, uint8_t *rows, int held, int pitch) {
    uint8_t *last = rows + (held - 1) * pitch;
    memmove(rows, rows + pitch, (size_t)(held - 1) * pitch);
    memset(last, 0, pitch);
    if (y >= 0 && y < image->height)
        memmove(last + reach, planes_of_row(image, 0, y, image->width, last + reach), image->width);
}

static void describe_circle(const lbp_settings *lbp, const lbp_circle *circle, const model_image *image,
                            uint32_t *counts, uint8_t *rows, tally *sums) {
    int margin = circle->margin, reach = circle->reach, held = 2 * reach + 2,
        pitch = (image->width + 2 * reach + 4) / 4 * 4;
    int width = MAX(image->width - 2 * margin, 0), height = MAX(image->height - 2 * margin, 0);
    int32_t contrast = lbp->span > lbp->bins ? mean_contrast(image, circle->gap, rows) : 0;
    memset(rows, 0, (size_t)held * pitch);
    for (int y = margin - reach; y <= margin + reach; y++) roll_rows(image, y, reach, rows, held, pitch);
    for (int row = 0; row < lbp->rows; row++) {
        int top = row * height / lbp->rows, bottom = (row + 1) * height / lbp->rows;
        memset(counts, 0, lbp->columns * lbp->span * sizeof *counts);
        for (int y = top; y < bottom; y++) {
            roll_rows(image, y + margin + reach + 1, reach, rows, held, pitch);
            for (int column = 0; width && column < lbp->columns; column++) {
                int left = column * width / lbp->columns, right = (column + 1) * width / lbp->columns;
                count_patterns(lbp, circle, rows + reach * pitch + reach + margin + left, pitch, right - left, contrast,
                               counts + column * lbp->span);
            }
        }
        for (int column = 0; column < lbp->columns; column++) {
            int32_t across = (column + 1) * width / lbp->columns - column * width / lbp->columns;
            add_shares(sums, counts + column * lbp->span, lbp->span, across * (bottom - top));
        }
    }
}

static void describe_lbp(const void *settings, model_image image, uint8_t *spare, tally *sums) {
    const lbp_settings *lbp = settings;
    uint32_t *counts = take(&spare, lbp->columns * lbp->span * sizeof *counts);
    uint8_t *half = take(&spare, (size_t)(image.width / 2) * (image.height / 2) * (lbp->levels > 1));
    uint8_t *rows = take(&spare, 0);
    for (int level = 0; level < lbp->levels; level++) {
        if (level) image = halve(&image, half);
        for (int circle = 0; circle < lbp->circle_count; circle++)
            describe_circle(lbp, &lbp_circles[lbp->first_circle + circle], &image, counts, rows, sums);
    }
}
