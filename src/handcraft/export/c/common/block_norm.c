/* ---- HOG's block normalisation ---- */

static float squared_length(const float *values, int count) {
    float sum = 0;
    for (int index = 0; index < count; index++) sum += values[index] * values[index];
    return sum;
}

static void scale_and_cap(float *values, int count, float factor, float cap) {
    for (int index = 0; index < count; index++) values[index] = MIN(values[index] * factor, cap);
}
