/* ---- Octaves ---- */

/* The rounded means of 2x2 pixels' planes, into `out`, which may be the image. An odd last row or column is dropped. */
static model_image halve(const model_image *image, uint8_t *out) {
    enum { RUN = 32 };
    model_image half = packed_image(out, image->width / 2, image->height / 2, AS_PLANES);
    uint8_t converted[2][2 * RUN * PLANES];
    for (int y = 0; y < half.height; y++)
        for (int left = 0; left < half.width; left += RUN) {
            int count = MIN(RUN, half.width - left);
            const uint8_t *upper = planes_of_row(image, 2 * left, 2 * y, 2 * count, converted[0]);
            const uint8_t *lower = planes_of_row(image, 2 * left, 2 * y + 1, 2 * count, converted[1]);
            for (; count--; upper += 2 * PLANES, lower += 2 * PLANES)
                for (int at = 0; at < PLANES; at++)
                    *out++ = (uint8_t)((upper[at] + upper[at + PLANES] + lower[at] + lower[at + PLANES] + 2) >> 2);
        }
    return half;
}
