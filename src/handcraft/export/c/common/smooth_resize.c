/* ---- A bilinear resize, whose filter widens to cover every pixel. It goes line by line. ---- */

enum { PRECISION = 22 };

/* A triangle over the source. Its lengths are in pixels times `2 * size`, which makes them whole numbers. */
typedef struct {
    int first, end;
    int32_t size, centre, reach, total;
} filter;

static inline int32_t filter_height(const filter *taps, int place) {
    return MAX(taps->reach - abs((2 * place + 1) * taps->size - taps->centre), 0);
}

static filter filter_at(int place, int32_t source_size, int32_t size) {
    int32_t reach = 2 * MAX(source_size, size), centre = (2 * place + 1) * source_size;
    int first = (centre - reach + size) / (2 * size), end = (centre + reach + size) / (2 * size);
    filter taps = {MAX(first, 0), MIN(end, source_size), size, centre, reach, 0};
    for (int index = taps.first; index < taps.end; index++) taps.total += filter_height(&taps, index);
    return taps;
}

static inline int32_t filter_weight(const filter *taps, int place) {
    return (int32_t)(0.5f + (float)filter_height(taps, place) / (float)taps->total * (float)((int32_t)1 << PRECISION));
}

static inline uint8_t rounded_byte(int32_t sum) {
    return (uint8_t)MIN((sum + ((int32_t)1 << (PRECISION - 1))) >> PRECISION, 255);
}

/* The channels that the model reads of an image: 1 for grey, or 3. */
static inline int channel_count(const model_image *image) {
    return MODEL_USES_COLOUR && image->channels != MODEL_GREY ? 3 : 1;
}

static inline int channel_at(const model_image *image, int x, int y, int channel) {
    colour pixel;
    if (image->channels == channel_count(image)) return pixel_at(image, x, y)[channel];
    if (!MODEL_USES_COLOUR && (image->channels == MODEL_YUYV || image->channels == YVYU)) return *pixel_at(image, x, y);
    pixel = colour_at(image, x, y);
    return !MODEL_USES_COLOUR ? grey_of(pixel) : channel == 0 ? pixel.red : channel == 1 ? pixel.green : pixel.blue;
}

/* Across first, rounded to bytes, and then down. The result is grey or RGB, or holds the planes if asked. */
static model_image smooth_resize(const model_image *image, int width, int height, int planes, uint8_t **spare) {
    int channels = planes ? PLANES : channel_count(image);
    uint8_t *out = take(spare, (size_t)width * height * channels), *rest = *spare;
    int32_t *line = take(&rest, image->height * sizeof *line);
    for (int x = 0; x < width; x++)
        for (int channel = 0; channel < channels; channel++) {
            filter taps = filter_at(x, image->width, width);
            memset(line, 0, image->height * sizeof *line);
            for (int column = taps.first; column < taps.end; column++) {
                int32_t weight = filter_weight(&taps, column);
                for (int row = 0; row < image->height; row++)
                    line[row] += weight * (planes ? plane_near(image, column, row, channel)
                                                  : channel_at(image, column, row, channel));
            }
            for (int y = 0; y < height; y++) {
                int32_t sum = 0;
                taps = filter_at(y, image->height, height);
                for (int row = taps.first; row < taps.end; row++)
                    sum += filter_weight(&taps, row) * rounded_byte(line[row]);
                out[((size_t)y * width + x) * channels + channel] = rounded_byte(sum);
            }
        }
    return packed_image(out, width, height, planes ? AS_PLANES : channels);
}
