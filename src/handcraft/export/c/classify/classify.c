/* ---- From an image to its class ---- */

/* The class that is furthest above its threshold, or else the likeliest. */
static int decide(const float *probabilities) {
    int likeliest = 0, urgent = 0;
    for (int label = 1; label < MODEL_LABEL_COUNT; label++) {
        if (probabilities[label] > probabilities[likeliest]) likeliest = label;
        if (probabilities[label] / class_thresholds[label] > probabilities[urgent] / class_thresholds[urgent])
            urgent = label;
    }
    return probabilities[urgent] >= class_thresholds[urgent] ? urgent : likeliest;
}

static void softmax(float *scores) {
    float best = scores[0], total = 0;
    for (int label = 1; label < MODEL_LABEL_COUNT; label++) best = MAX(best, scores[label]);
    for (int label = 0; label < MODEL_LABEL_COUNT; label++) total += scores[label] = expf(scores[label] - best);
    for (int label = 0; label < MODEL_LABEL_COUNT; label++) scores[label] /= total;
}

#if BALLS
/* Whether a grid of the pixels has enough contrast, and the vector lies in one of the balls. */
static int is_familiar(const model_image *image, const tally *sums) {
    int step = MAX(MIN(image->width, image->height) / 32, 1), channels = channel_count(image), near = 0;
    uint64_t count = 0, sum = 0, squares = 0;
    for (int y = 0; y < image->height; y += step)
        for (int x = 0; x < image->width; x += step)
            for (int channel = 0; channel < channels; channel++) {
                uint32_t value = (uint32_t)channel_at(image, x, y, channel);
                count++, sum += value, squares += value * value;
            }
    for (int ball = 0; ball < BALLS; ball++) near |= sums->distances[ball] <= ball_radii[ball] * ball_radii[ball];
    return near && sqrtf((float)(squares * count - sum * sum)) >= LEAST_CONTRAST * (float)count;
}
#endif

/* A feature, of the image as it is or at a size of its own. */
typedef struct {
    void (*describe)(const void *settings, model_image image, uint8_t *spare, tally *sums);
    const void *settings;
    int width, height, root;
} part;

static const part parts[] = PARTS;

int model_classify(const model_image *given, void *work, size_t work_size, float probabilities[MODEL_LABEL_COUNT]) {
    tally sums = {probabilities, 0, 0, {0}};
    model_image image;
    uint8_t *spare = work;
    int error = probabilities ? check_image(given, work, work_size, &image) : MODEL_BAD_ARGUMENT;
    if (error) return error;
    if (region[2]) {
        if (region[0] + region[2] > image.width || region[1] + region[3] > image.height) return MODEL_IMAGE_TOO_SMALL;
        image = cropped(image, region[0], region[1], region[2], region[3]);
    }
    if ((int32_t)image.width * image.height > MOST_PIXELS) {
        double scale = sqrt(MOST_PIXELS / ((double)image.width * image.height));
        image = smooth_resize(&image, MAX((int)rint(image.width * scale), 1), MAX((int)rint(image.height * scale), 1),
                              0, &spare);
    }
    memcpy(probabilities, biases, sizeof biases);
    for (const part *each = parts; each < parts + sizeof parts / sizeof *parts; each++) {
        uint8_t *rest = spare;
        model_image sized = each->width ? smooth_resize(&image, each->width, each->height, 0, &rest) : image;
        sums.root = each->root;
        each->describe(each->settings, sized, rest, &sums);
    }
    softmax(probabilities);
#if BALLS
    if (!is_familiar(&image, &sums)) return MODEL_UNSURE;
#endif
    return decide(probabilities);
}
