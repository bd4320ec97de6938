/* The same frame on this machine, as a function that Python can time. */
#include "model.h"

static uint8_t work[MODEL_WORK_SIZE(WIDTH, HEIGHT)];

int run(const uint8_t *pixels, int format) {
    model_image image = {pixels, WIDTH, HEIGHT, format, 0};
    model_detection found[256];
    float scores[MODEL_LABEL_COUNT];
#if MODEL_IS_DETECTOR
    return model_detect(&image, NULL, work, sizeof work, found, 256, NULL);
#elif MODEL_FINDS_ANOMALIES
    return model_inspect(&image, work, sizeof work, scores, found, 256);
#else
    return model_classify(&image, work, sizeof work, scores);
#endif
}
