/* Run any model at awkward sizes, in every format. The frame and the unaligned work buffer have not a byte to spare,
 * so that the sanitizers see any overrun. Prints the number of calls. */
#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model.h"

static int run(const model_image *image, void *work, size_t size, int turn) {
#if MODEL_IS_DETECTOR
    const model_options options[] = {{0.5, 0, 0}, {0, 0, 0}, {1, 0, 1}, {0.5, HUGE_VAL, 0}, {0.5, 30, HUGE_VAL}};
    model_detection found[2];
    return model_detect(image, &options[turn % 5], work, size, found, 2, NULL);
#elif MODEL_FINDS_ANOMALIES
    model_detection found[2];
    float score;
    return model_inspect(image, work, size, &score, found, turn % 3);
#else
    float probabilities[MODEL_LABEL_COUNT];
    int label = model_classify(image, work, size, probabilities);
    (void)turn;
    return label == MODEL_UNSURE ? 0 : label;
#endif
}

int main(void) {
    static const int formats[] = {MODEL_GREY, MODEL_RGB, MODEL_RGB565, MODEL_RGB565_BIG_ENDIAN, MODEL_YUYV};
    static const int sizes[][2] = {{1, 1},   {2, 3},   {7, 9},    {MODEL_MAX_SIDE, 1}, {2, MODEL_MAX_SIDE},
                                   {33, 31}, {66, 65}, {700, 17}, {18, 700},           {126, 95}};
    uint32_t random = 1;
    int calls = 0;
    for (int index = 0; index < 10; index++)
        for (int kind = 0; kind < 5; kind++) {
            int width = sizes[index][0], height = sizes[index][1], offset = 1 + calls % 7;
            model_image image = {NULL, width + (formats[kind] == MODEL_YUYV && width % 2), height, formats[kind], 0};
            size_t row = (size_t)image.width * (formats[kind] & 15), size = MODEL_WORK_SIZE(image.width, height);
            uint8_t *pixels, *work;
            if (width + height > MODEL_MAX_SIDE && kind != index) continue; /* the slow ones get one format each */
            pixels = malloc(row * height), work = malloc(size + offset), calls++;
            assert(pixels && work);
            for (size_t at = 0; at < row * height; at++) { /* noise, or the strongest edges that there can be */
                random = random * 1664525 + 1013904223;
                pixels[at] = (uint8_t)(calls % 2 ? random >> 24 : (at % row / 6 + at / row / 2) % 2 * 255);
            }
            memset(work, 0xFF, size + offset);
            image.pixels = pixels;
            assert(run(&image, work + offset, size, index + kind) >= 0);
            assert(run(&image, work + offset, size - 1, 0) == MODEL_WORK_TOO_SMALL);
            image.stride = 0 - row; /* as for rows that lie bottom up */
            assert(run(&image, work + offset, size, 0) == MODEL_BAD_ARGUMENT);
            free(pixels);
            free(work);
        }
    printf("%d\n", calls);
    return 0;
}
