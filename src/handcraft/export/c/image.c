/* ---- Pixels and the work buffer ---- */

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CLAMP(value, low, high) MIN(MAX(value, low), high)
#define ALIGNMENT 8

/* Copy the caller's image with its stride filled in. 0, or an error. */
static int check_image(const model_image *given, const void *work, size_t work_size, model_image *image) {
    size_t row;
    if (!given || !given->pixels || !work) return MODEL_BAD_ARGUMENT;
    *image = *given;
    if (MIN(image->width, image->height) < 1 || MAX(image->width, image->height) > MODEL_MAX_SIDE)
        return MODEL_BAD_ARGUMENT;
    row = (size_t)image->width * image->channels;
    if (!image->stride) image->stride = row;
    if ((image->channels != 1 && image->channels != 3) || image->stride < row) return MODEL_BAD_ARGUMENT;
    return work_size < MODEL_WORK_SIZE(image->width, image->height) ? MODEL_WORK_TOO_SMALL : 0;
}

/* The next aligned piece of the work buffer. */
static void *take(uint8_t **spare, size_t bytes) {
    uint8_t *start = *spare + (ALIGNMENT - (uintptr_t)*spare % ALIGNMENT) % ALIGNMENT;
    *spare = start + bytes;
    return start;
}

static model_image packed_image(const uint8_t *pixels, int width, int height, int channels) {
    model_image image = {pixels, width, height, channels, (size_t)width * channels};
    return image;
}

static const uint8_t *pixel_at(const model_image *image, int x, int y) {
    return image->pixels + y * image->stride + (size_t)x * image->channels;
}

static int grey_at(const model_image *image, int x, int y) {
    const uint8_t *pixel = pixel_at(image, x, y);
    return image->channels == 1 ? *pixel : (pixel[0] * RED + pixel[1] * GREEN + pixel[2] * BLUE + 16384) >> 15;
}
