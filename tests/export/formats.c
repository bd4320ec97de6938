/* Run the model on a raw 160x120 image in the format that is given as a number, in a work buffer of the least size. */
#include <stdio.h>
#include <stdlib.h>

#include "model.h"

int main(int count, char **arguments) {
    int format = atoi(arguments[count - 1]), result;
    size_t bytes = 160 * 120 * (size_t)(format & 15), size = MODEL_WORK_SIZE(160, 120);
    uint8_t *pixels = malloc(bytes), *work = malloc(size + 1);
    model_image image = {pixels, 160, 120, format, 0};
    if (fread(pixels, bytes, 1, stdin) != 1) abort();
#if MODEL_IS_DETECTOR || MODEL_FINDS_ANOMALIES
    model_detection found[99];
#if MODEL_IS_DETECTOR
    result = model_detect(&image, NULL, work + 1, size, found, 99, NULL);
#else
    float score;
    result = model_inspect(&image, work + 1, size, &score, found, 99);
#endif
    for (model_detection *box = found; box < found + result; box++)
        printf("%f %f %f %f %f %s\n", box->x1, box->y1, box->x2, box->y2, box->score, model_labels[box->label]);
#else
    float probabilities[MODEL_LABEL_COUNT];
    result = model_classify(&image, work + 1, size, probabilities);
    if (result >= 0) printf("%s %f\n", model_labels[result], probabilities[result]);
#endif
    free(pixels), free(work);
    return result < 0;
}
