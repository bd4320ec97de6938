/* ---- Pillow's bilinear resize, whose filter widens to cover every pixel. It goes column by column. ---- */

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

static model_image smooth_resize(const model_image *image, int width, int height, uint8_t **spare) {
    int channels = MODEL_USES_COLOUR ? image->channels : 1;
    uint8_t *out = take(spare, (size_t)width * height * channels), *rest = *spare;
    int32_t *column = take(&rest, image->height * sizeof *column);
    for (int x = 0; x < width; x++)
        for (int channel = 0; channel < channels; channel++) {
            filter across = filter_at(x, image->width, width);
            memset(column, 0, image->height * sizeof *column);
            for (int source = across.first; source < across.end; source++) {
                int32_t weight = filter_weight(&across, source);
                for (int y = 0; y < image->height; y++)
                    column[y] += weight * (channels == 1 ? grey_at(image, source, y) : pixel_at(image, source, y)[channel]);
            }
            for (int y = 0; y < height; y++) {
                filter down = filter_at(y, image->height, height);
                int32_t sum = 0;
                for (int source = down.first; source < down.end; source++)
                    sum += filter_weight(&down, source) * rounded_byte(column[source]);
                out[((size_t)y * width + x) * channels + channel] = rounded_byte(sum);
            }
        }
    return packed_image(out, width, height, channels);
}
