/* ---- The image and its halves, which together take a third more ---- */

typedef struct {
    model_image images[OCTAVES]; /* octave 0 is the caller's image, converted as it is read */
    int last;
} pyramid;

static void build_pyramid(pyramid *octaves, const model_image *image, uint8_t **spare) {
    octaves->images[0] = *image;
    for (octaves->last = 0; MIN(image->width, image->height) >> (octaves->last + 1); octaves->last++) {
        model_image half = halve(&octaves->images[octaves->last], *spare);
        octaves->images[octaves->last + 1] = half;
        *spare += half.stride * half.height;
    }
}
