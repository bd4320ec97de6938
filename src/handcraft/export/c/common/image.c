/* ---- Pixels and the work buffer ---- */

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CLAMP(value, low, high) MIN(MAX(value, low), high)
#define ALIGNMENT 8

/* For the few loops and calls that -O2 would leave as they are, at twice the cost. */
#if defined(__clang__) || __GNUC__ >= 8
#define UNROLLED _Pragma("GCC unroll 8")
#define INLINED inline __attribute__((always_inline))
#else
#define UNROLLED
#define INLINED inline
#endif

/* A Cortex-M4 or M7 can work on the halves or the bytes of a word at once. */
#if defined(__ARM_FEATURE_SIMD32) && !defined(__ARM_BIG_ENDIAN) && (defined(__clang__) || __GNUC__ >= 10)
#include <arm_acle.h>
#define HAS_PAIRS 1
#else
#define HAS_PAIRS 0
#endif

/* A model reads PLANES values of each pixel: grey, and for colour also red against green and yellow against blue. */
enum {
    AS_PLANES = PLANES == 1 ? MODEL_GREY : 0x43, /* the format of images that hold just those */
    YVYU = 0x52                                  /* YUYV that is cut at an odd column */
};

static inline uint32_t word_at(const void *bytes) {
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

static int pixel_bytes(int format) { return format & 15; }

/* Copy the caller's image with its stride filled in. 0, or an error. */
static int check_image(const model_image *given, const void *work, size_t work_size, model_image *image) {
    size_t row;
    int format;
    if (!given || !given->pixels || !work) return MODEL_BAD_ARGUMENT;
    *image = *given;
    format = image->channels;
    if (MIN(image->width, image->height) < 1 || MAX(image->width, image->height) > MODEL_MAX_SIDE)
        return MODEL_BAD_ARGUMENT;
    if (format != MODEL_GREY && format != MODEL_RGB && format != MODEL_RGB565 && format != MODEL_RGB565_BIG_ENDIAN &&
        (format != MODEL_YUYV || image->width % 2))
        return MODEL_BAD_ARGUMENT;
    row = (size_t)image->width * pixel_bytes(format);
    if (!image->stride) image->stride = row;
    /* Offsets have 32 bits. That also refuses a negative stride. */
    if (image->stride < row || image->stride > (size_t)(INT32_MAX / image->height)) return MODEL_BAD_ARGUMENT;
    return work_size < MODEL_WORK_SIZE(image->width, image->height) ? MODEL_WORK_TOO_SMALL : 0;
}

/* The next aligned piece of the work buffer. */
static void *take(uint8_t **spare, size_t bytes) {
    uint8_t *start = *spare + (ALIGNMENT - (uintptr_t)*spare % ALIGNMENT) % ALIGNMENT;
    *spare = start + bytes;
    return start;
}

static inline model_image packed_image(const uint8_t *pixels, int width, int height, int format) {
    model_image image = {pixels, width, height, format, (size_t)width * pixel_bytes(format)};
    return image;
}

static inline const uint8_t *pixel_at(const model_image *image, int x, int y) {
    return image->pixels + y * image->stride + (size_t)x * pixel_bytes(image->channels);
}

static inline model_image cropped(model_image image, int x, int y, int width, int height) {
    image.pixels = pixel_at(&image, x, y);
    image.width = width;
    image.height = height;
    if (image.channels == MODEL_YUYV && x % 2) image.channels = YVYU;
    return image;
}

typedef struct {
    int red, green, blue;
} colour;

static inline int grey_of(colour pixel) {
    return (pixel.red * RED + pixel.green * GREEN + pixel.blue * BLUE + 16384) >> 15;
}

static inline colour from_rgb(const uint8_t *bytes) {
    colour pixel = {bytes[0], bytes[1], bytes[2]};
    return pixel;
}

/* The top bits repeat in the bottom ones, so that white stays white. */
static inline colour from_rgb565(int high, int low) {
    int red = high >> 3, green = (high & 7) << 3 | low >> 5, blue = low & 31;
    colour pixel = {red << 3 | red >> 2, green << 2 | green >> 4, blue << 3 | blue >> 2};
    return pixel;
}

/* Full-range BT.601, as in JPEG. Two pixels share four bytes, and `odd` says that this is the second. */
static inline colour from_yuyv(const uint8_t *bytes, int odd) {
    int32_t y = bytes[0] * 256 + 128, u = bytes[1 - 2 * odd] - 128, v = bytes[3 - 2 * odd] - 128;
    int32_t red = y + 359 * v, green = y - 88 * u - 183 * v, blue = y + 454 * u;
    colour pixel = {CLAMP(red, 0, 65535) >> 8, CLAMP(green, 0, 65535) >> 8, CLAMP(blue, 0, 65535) >> 8};
    return pixel;
}

static inline colour colour_at(const model_image *image, int x, int y) {
    const uint8_t *bytes = pixel_at(image, x, y);
    colour grey = {bytes[0], bytes[0], bytes[0]};
    switch (image->channels) {
    case MODEL_GREY: return grey;
    case MODEL_RGB: return from_rgb(bytes);
    case MODEL_RGB565: return from_rgb565(bytes[1], bytes[0]);
    case MODEL_RGB565_BIG_ENDIAN: return from_rgb565(bytes[0], bytes[1]);
    default: return from_yuyv(bytes, (x + (image->channels == YVYU)) % 2);
    }
}

static inline void put_planes(uint8_t *out, colour pixel) {
    out[0] = (uint8_t)grey_of(pixel);
#if PLANES > 1
    out[1] = (uint8_t)((pixel.red - pixel.green + 2 * NEUTRAL) >> 1);
    out[2] = (uint8_t)((pixel.red + pixel.green - 2 * pixel.blue + 4 * NEUTRAL) >> 2);
#endif
}

/* The planes of `count` pixels from (x, y) on: in the image itself if it holds them, or else converted into `out`. */
static inline const uint8_t *planes_of_row(const model_image *image, int x, int y, int count, uint8_t *restrict out) {
    const uint8_t *restrict bytes = pixel_at(image, x, y);
    int format = image->channels, high = format == MODEL_RGB565;
    if (format == AS_PLANES) return bytes;
    if (format == MODEL_RGB) {
        for (int at = 0; at < count; at++) put_planes(out + at * PLANES, from_rgb(bytes + 3 * at));
    } else if (format == MODEL_RGB565 || format == MODEL_RGB565_BIG_ENDIAN) {
        for (int at = 0; at < count; at++)
            put_planes(out + at * PLANES, from_rgb565(bytes[2 * at + high], bytes[2 * at + 1 - high]));
    } else { /* grey or YUYV, whose first byte is the grey */
        for (int at = 0; at < count; at++) {
            if (PLANES > 1) put_planes(out + at * PLANES, colour_at(image, x + at, y));
            out[at * PLANES] = bytes[at * pixel_bytes(format)];
        }
    }
    return out;
}

/* One plane of one pixel. The image's edges repeat. */
static inline int plane_near(const model_image *image, int x, int y, int plane) {
    uint8_t planes[PLANES];
    x = CLAMP(x, 0, image->width - 1);
    y = CLAMP(y, 0, image->height - 1);
    if (image->channels == AS_PLANES) return image->pixels[y * image->stride + (size_t)x * PLANES + plane];
    return planes_of_row(image, x, y, 1, planes)[plane];
}
