/* ---- A bilinear resize, whose filter widens to cover every pixel. It goes line by line. ---- */

enum { PRECISION = 22 };

typedef struct {
    int first, end;
    double centre, slope, total;
} filter;

static double filter_height(const filter *taps, int place) {
    double height = 1 - fabs((place - taps->centre + 0.5) * taps->slope);
    return MAX(height, 0);
}

static filter filter_at(int place, int source_size, int size) {
    double scale = (double)source_size / size, reach = MAX(scale, 1), centre = (place + 0.5) * scale;
    filter taps = {MAX((int)(centre - reach + 0.5), 0), MIN((int)(centre + reach + 0.5), source_size), centre, 1 / reach, 0};
    for (int index = taps.first; index < taps.end; index++) taps.total += filter_height(&taps, index);
    return taps;
}

static int32_t filter_weight(const filter *taps, int place) {
    return (int32_t)(0.5 + filter_height(taps, place) / taps->total * ((int32_t)1 << PRECISION));
}

static uint8_t rounded_byte(int32_t sum) { return (uint8_t)MIN((sum + ((int32_t)1 << (PRECISION - 1))) >> PRECISION, 255); }

static int channel_at(const model_image *image, const int *place, int channel) {
    return MODEL_USES_COLOUR ? pixel_at(image, place[0], place[1])[channel] : grey_at(image, place[0], place[1]);
}

/* Across first, rounded to bytes, and then down. */
static model_image smooth_resize(const model_image *image, int width, int height, uint8_t **spare) {
    int channels = MODEL_USES_COLOUR ? image->channels : 1, source[2];
    uint8_t *out = take(spare, (size_t)width * height * channels), *rest = *spare;
    int32_t *line = take(&rest, image->height * sizeof *line);
    for (int x = 0; x < width; x++)
        for (int channel = 0; channel < channels; channel++) {
            filter taps = filter_at(x, image->width, width);
            memset(line, 0, image->height * sizeof *line);
            for (source[0] = taps.first; source[0] < taps.end; source[0]++) {
                int32_t weight = filter_weight(&taps, source[0]);
                for (source[1] = 0; source[1] < image->height; source[1]++)
                    line[source[1]] += weight * channel_at(image, source, channel);
            }
            for (int y = 0; y < height; y++) {
                int32_t sum = 0;
                taps = filter_at(y, image->height, height);
                for (int index = taps.first; index < taps.end; index++)
                    sum += filter_weight(&taps, index) * rounded_byte(line[index]);
                out[((size_t)y * width + x) * channels + channel] = rounded_byte(sum);
            }
        }
    return packed_image(out, width, height, channels);
}
