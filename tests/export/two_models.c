/* A detector and a classifier in one program, which share an image and a work buffer. */
#include <stdio.h>

#include "kinds.h"
#include "stars.h"

static uint8_t pixels[120][160][3], work[STARS_WORK_SIZE(160, 120) + KINDS_WORK_SIZE(160, 120)];

int main(void) {
    model_image image = {pixels[0][0], 160, 120, MODEL_RGB, 0};
    model_detection found[99];
    float probabilities[KINDS_LABEL_COUNT];
    if (fread(pixels, sizeof pixels, 1, stdin) != 1) return 1;
    printf("%d\n", stars_detect(&image, NULL, work, sizeof work, found, 99, NULL));
    puts(kinds_labels[kinds_classify(&image, work, sizeof work, probabilities)]);
    return 0;
}
