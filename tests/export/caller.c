/* Detect in the left 150 columns of a raw 160x120 RGB image, with options and an unaligned buffer of the least size. */
#include <assert.h>
#include <stdio.h>

#include "model.h"

int main(void) {
    static uint8_t pixels[120][160][3], work[MODEL_WORK_SIZE(150, 120) + 1];
    model_image image = {pixels[0][0], 150, 120, 3, sizeof pixels[0]}, two_channels = {pixels[0][0], 9, 9, 2, 0};
    model_options options = {0.3, 20, 70}, all = {0, 0, 0}, crossed = {0.5, 40, 30};
    model_detection found[99];
    size_t size = sizeof work - 1;
    int count, crowded;
    FILE *file = fopen("image.rgb", "rb");
    assert(file && fread(pixels, sizeof pixels, 1, file) == 1 && !fclose(file));
    assert(model_detect(&image, NULL, work, size - 1, found, 99, NULL) == MODEL_WORK_TOO_SMALL);
    assert(model_detect(&two_channels, NULL, work, size, found, 99, NULL) == MODEL_BAD_ARGUMENT);
    assert(model_detect(&image, &crossed, work, size, found, 99, NULL) == MODEL_BAD_ARGUMENT);
    assert(model_detect(&image, &all, work, size, found + 98, 1, &crowded) == 1 && crowded);
    count = model_detect(&image, &options, work + 1, size, found, 99, NULL);
    for (model_detection *box = found; box < found + count; box++)
        printf("%f %f %f %f %f %s\n", box->x1, box->y1, box->x2, box->y2, box->score, model_labels[box->label]);
    return 0;
}
