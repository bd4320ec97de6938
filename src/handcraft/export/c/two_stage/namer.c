/* ---- Naming an object: a linear discriminant on a finer patch and its surface, and the sizes of each class ---- */

typedef struct {
    patch_layout layout;
    int inset[2]; /* of the patch's middle, which is surely the object's surface */
    float unit;   /* of the weights */
    const int16_t *weights;
    const float *biases, *sizes;
} namer;

static const namer namers[] = NAMERS; /* the last is for images without colour */

static const namer *namer_for(const model_image *image) {
    for (int y = 0; y < image->height; y += 4)
        for (int x = 0; x < image->width; x += 4)
            for (int plane = 1; plane < PLANES; plane++)
                if (abs(plane_near(image, x, y, plane) - NEUTRAL) > 2) return namers;
    return namers + sizeof namers / sizeof *namers - 1;
}

static int count_ones(int bits) {
    int count = 0;
    for (; bits; bits &= bits - 1) count++;
    return count;
}

/* The uniform local binary pattern of eight neighbours. */
static int surface_pattern(const uint8_t *here, int pitch, int radius) {
    int slant = (3 * radius + 2) / 4, steps[4] = {radius, slant * (pitch + 1), radius * pitch, slant * (pitch - 1)},
        code = 0;
    for (int index = 0; index < 4; index++)
        code = code << 1 | (here[steps[index]] >= *here) << 4 | (here[-steps[index]] >= *here);
    return count_ones((code ^ (code >> 1 | code << 7)) & 255) <= 2 ? count_ones(code) : PATTERNS - 1;
}

/* Of every other pixel in the patch's middle: the patterns' roots, and the running shares of brightness and tints. */
static void describe_surface(const namer *naming, const uint8_t *pixels, uint8_t *out) {
    enum { FIRST_LEVEL = RINGS * PATTERNS, FIRST_TINT = FIRST_LEVEL + SURFACE_LEVELS };
    int columns = naming->layout.width + 2 * CHANNEL_MARGIN, rows = naming->layout.height + 2 * CHANNEL_MARGIN;
    uint16_t counts[SURFACE_VALUES] = {0};
    int32_t total = 0, running = 0;
    for (int y = naming->inset[1]; y < rows - naming->inset[1]; y++)
        for (int x = naming->inset[0] + y % 2; x < columns - naming->inset[0]; x += 2, total++) {
            const uint8_t *here = pixels + y * columns + x;
            for (int ring = 0; ring < RINGS; ring++)
                counts[ring * PATTERNS + surface_pattern(here, columns, ring_radii[ring])]++;
            counts[FIRST_LEVEL + *here * SURFACE_LEVELS / 256]++;
            for (int plane = 1; plane < PLANES; plane++) {
                int32_t ratio = 128 * (here[plane * rows * columns] - NEUTRAL + *here + 20) / (*here + 20);
                counts[FIRST_TINT + (plane - 1) * TINTS + tint_bins[CLAMP(ratio, 0, 255)]]++;
            }
        }
    for (int index = 0; index < SURFACE_VALUES; index++) {
        float share;
        if (index <= FIRST_LEVEL || index == FIRST_TINT || index == FIRST_TINT + TINTS) running = 0;
        running += counts[index];
        share = (float)running / (float)MAX(total, 1);
        out[index] = (uint8_t)rintf(127 * (index < FIRST_LEVEL ? sqrtf(share) : share));
    }
}

/* The log density of a class's sizes, in an image that may or may not be a resized one. */
static float size_odds(const rectangle *place, const float *sizes, float growth) {
    float deviation = sizes[1], stray = logf(place->size[0] * place->size[1]) / 2 - sizes[0];
    float unchanged = stray / deviation, resized = (stray - logf(growth)) / deviation;
    float density = RESIZED * expf(-0.5f * resized * resized) + (1 - RESIZED) * expf(-0.5f * unchanged * unchanged);
    return logf(density / (2.5f * deviation) + ODD_SIZES);
}

/* Returns the likeliest class, and writes its probability. */
static int name_object(const namer *naming, patch *work, const pyramid *octaves, const rectangle *place,
                       float *chance) {
    uint8_t *surface = describe_rectangle(work, octaves, &naming->layout, place);
    const int16_t *weight = naming->weights;
    float odds[MODEL_LABEL_COUNT], total = 0, growth = (float)growth_of(octaves->images);
    int best = 0;
    describe_surface(naming, work->pixels, surface);
    for (int label = 0; label < MODEL_LABEL_COUNT; label++) {
        int64_t sum = 0;
        for (const uint8_t *value = work->values; value < surface + SURFACE_VALUES; value++) sum += *value * *weight++;
        odds[label] = (float)sum * naming->unit + naming->biases[label] +
                      size_odds(place, naming->sizes + 2 * label, growth);
        if (odds[label] > odds[best]) best = label;
    }
    for (int label = 0; label < MODEL_LABEL_COUNT; label++) total += expf(odds[label] - odds[best]);
    *chance = 1 / total;
    return best;
}
