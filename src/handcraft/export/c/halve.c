/* ---- Octaves ---- */

/* The rounded means of 2x2 values, into `out`. An odd last row or column is dropped. */
static model_image halve(const model_image *image, int (*read)(const model_image *, int, int), uint8_t *out) {
    model_image half = packed_image(out, image->width / 2, image->height / 2, 1);
    for (int y = 0; y < 2 * half.height; y += 2)
        for (int x = 0; x < 2 * half.width; x += 2) {
            int sum = read(image, x, y) + read(image, x + 1, y) + read(image, x, y + 1) + read(image, x + 1, y + 1);
            *out++ = (uint8_t)((sum + 2) >> 2);
        }
    return half;
}
