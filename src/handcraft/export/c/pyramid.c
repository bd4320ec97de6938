/* ---- The pyramid. Only the halved images are stored; a level's rows are resized when they are needed. ---- */

typedef int (*plane_reader)(const model_image *, int, int);

typedef struct {
    model_image images[OCTAVES][PLANES]; /* octave 0 is the caller's image, converted as it is read */
    int last;
} pyramid;

typedef struct {
    uint16_t before, weight; /* a source pixel, and the next one's share in 256ths */
} tap;

/* A strip of a level. Beyond the level, its edges repeat. */
typedef struct {
    const pyramid *source;
    int octave, width, height, top, columns;
    tap taps[STRIP_PIXELS];
} strip;

#if PLANES > 1
static int red_green_at(const model_image *image, int x, int y) {
    const uint8_t *pixel = pixel_at(image, x, y);
    return image->channels == 1 ? NEUTRAL : (pixel[0] - pixel[1] + 2 * NEUTRAL) >> 1;
}

static int yellow_blue_at(const model_image *image, int x, int y) {
    const uint8_t *pixel = pixel_at(image, x, y);
    return image->channels == 1 ? NEUTRAL : (pixel[0] + pixel[1] - 2 * pixel[2] + 4 * NEUTRAL) >> 2;
}

static plane_reader reader(int octave, int plane) {
    return octave || !plane ? grey_at : plane == 1 ? red_green_at : yellow_blue_at;
}
#else
#define reader(octave, plane) grey_at
#endif

static void build_pyramid(pyramid *octaves, const model_image *image, uint8_t **spare) {
    octaves->last = 0;
    while (MIN(image->width, image->height) >> (octaves->last + 1)) octaves->last++;
    for (int plane = 0; plane < PLANES; plane++) {
        octaves->images[0][plane] = *image;
        for (int octave = 0; octave < octaves->last; octave++) {
            model_image half = halve(&octaves->images[octave][plane], reader(octave, plane), *spare);
            octaves->images[octave + 1][plane] = half;
            *spare += half.stride * half.height;
        }
    }
}

static int octave_at(const pyramid *octaves, double scale) {
    int octave = 0;
    while (octave < octaves->last && scale >= 2 << octave) octave++;
    return octave;
}

static uint8_t blend(const pyramid *octaves, int octave, int plane, tap across, tap down) {
    const model_image *image = &octaves->images[octave][plane];
    plane_reader read = reader(octave, plane);
    int left = across.before, right = left + (across.weight > 0), top = down.before, low = top + (down.weight > 0);
    int32_t upper = read(image, left, top) * (256 - across.weight) + read(image, right, top) * across.weight;
    int32_t lower = read(image, left, low) * (256 - across.weight) + read(image, right, low) * across.weight;
    return (uint8_t)((upper * (256 - down.weight) + lower * down.weight + 32768) >> 16);
}

static tap resize_tap(int place, int source_size, int size) {
    double position = (place + 0.5) * (1.0 / ((double)size / source_size)) - 0.5;
    tap found;
    position = CLAMP(position, 0.0, source_size - 1.0);
    found.before = (uint16_t)position;
    found.weight = (uint16_t)rint((position - found.before) * 256);
    return found;
}

static void place_strip(strip *part, int left, int top, int columns) {
    part->top = top;
    part->columns = columns;
    for (int x = 0; x < columns; x++)
        part->taps[x] = resize_tap(left + x, part->source->images[part->octave][0].width, part->width);
}

static void strip_row(const strip *part, int plane, int y, uint8_t *out) {
    tap down = resize_tap(part->top + y, part->source->images[part->octave][0].height, part->height);
    for (int x = 0; x < part->columns; x++) out[x] = blend(part->source, part->octave, plane, part->taps[x], down);
}
