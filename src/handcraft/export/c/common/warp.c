/* ---- Cutting a patch out through an affine map, with bilinear sampling. The image's edges repeat. ---- */

typedef struct {
    const model_image *image;
    float map[2][3]; /* from the patch's (x, y, 1) to the image's x and y, counting from the corners */
    uint8_t *out;
    int width, pixel_step, plane_step;
    uint8_t converted[CONVERTED_PIXELS * PLANES];
} warper;

/* In 256ths of a pixel: where a row starts, and then where its column x lies. */
static inline float row_start(const float *map, int y) { return (((float)y + 0.5f) * map[1] + map[2] - 0.5f) * 256; }

static inline int32_t source_place(float step, float start, int x, int size) {
    int32_t fixed = (int32_t)(((float)x + 0.5f) * step + start);
    return CLAMP(fixed, 0, (size - 1) * 256);
}

/* Sample a part of the patch, given as left, top, right and bottom, from planes that begin at pixel `origin`. */
static void sample_part(const warper *work, const int *part, const model_image *planes, const int *origin) {
    const float step_x = work->map[0][0] * 256, step_y = work->map[1][0] * 256;
    const int width = work->image->width, height = work->image->height;
    const int pixel_step = work->pixel_step, plane_step = work->plane_step;
    const int32_t pitch = (int32_t)planes->stride, shift = origin[1] * pitch + origin[0] * PLANES;
    const uint8_t *pixels = planes->pixels;
    for (int row = part[1]; row < part[3]; row++) {
        float start_x = row_start(work->map[0], row), start_y = row_start(work->map[1], row);
        uint8_t *out = work->out + (row * work->width + part[0]) * pixel_step;
        for (int column = part[0], end = part[2]; column < end; column++, out += pixel_step) {
            int32_t x = source_place(step_x, start_x, column, width), right = x & 255;
            int32_t y = source_place(step_y, start_y, column, height), below = y & 255;
            const uint8_t *top = pixels + ((y >> 8) * pitch + (x >> 8) * PLANES - shift),
                          *low = top + (below ? pitch : 0);
            int beside = right ? PLANES : 0;
            UNROLLED for (int plane = 0; plane < PLANES; plane++) {
                int32_t upper = top[plane] * 256 + (top[plane + beside] - top[plane]) * right;
                int32_t lower = low[plane] * 256 + (low[plane + beside] - low[plane]) * right;
                out[plane * plane_step] = (uint8_t)((upper * 256 + (lower - upper) * below + 32768) >> 16);
            }
        }
    }
}

/* Convert the pixels that a part draws on, and sample it. Returns 0 if they are too many. */
static int convert_and_sample(warper *work, const int *part) {
    int low[2] = {MODEL_MAX_SIDE, MODEL_MAX_SIDE}, high[2] = {0, 0};
    model_image planes;
    for (int axis = 0; axis < 2; axis++)
        for (int corner = 0; corner < 4; corner++) {
            const float *map = work->map[axis];
            int x = corner % 2 ? part[2] - 1 : part[0], y = corner / 2 ? part[3] - 1 : part[1];
            int32_t fixed = source_place(map[0] * 256, row_start(map, y), x,
                                         axis ? work->image->height : work->image->width);
            low[axis] = MIN(low[axis], fixed >> 8);
            high[axis] = MAX(high[axis], (fixed + 255) >> 8);
        }
    planes = packed_image(work->converted, high[0] - low[0] + 1, high[1] - low[1] + 1, AS_PLANES);
    if ((int32_t)planes.width * planes.height > CONVERTED_PIXELS) return 0;
    for (int y = 0; y < planes.height; y++)
        planes_of_row(work->image, low[0], low[1] + y, planes.width, work->converted + y * planes.stride);
    sample_part(work, part, &planes, low);
    return 1;
}

/* A part that draws on too many pixels is cut in two. The depth is at most that of halving both sides to 1. */
static void warp_part(warper *work, const int *part) {
    int axis = part[3] - part[1] > part[2] - part[0], half[4];
    if (convert_and_sample(work, part)) return;
    for (int side = 0; side < 2; side++) {
        memcpy(half, part, sizeof half);
        half[axis + 2 * !side] = (part[axis] + part[axis + 2]) / 2;
        warp_part(work, half);
    }
}

/* Fill `out` through `map`: plane after plane, or if `packed` with each pixel's planes together. */
static void warp_image(warper *work, const model_image *image, float map[2][3], int width, int height, int packed,
                       uint8_t *out) {
    static const int origin[2] = {0, 0};
    int whole[4] = {0, 0, width, height};
    memcpy(work->map, map, sizeof work->map);
    work->image = image;
    work->out = out;
    work->width = width;
    work->pixel_step = packed ? PLANES : 1;
    work->plane_step = packed ? 1 : width * height;
    if (image->channels == AS_PLANES) sample_part(work, whole, image, origin);
    else warp_part(work, whole);
}
