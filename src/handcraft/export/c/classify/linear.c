/* ---- The linear scorer. Each value is weighed as it is computed, so the vector is never stored. ---- */

typedef struct {
    float *scores;
    int32_t next;
    int root;
    float distances[BALLS + 1]; /* squared, from the centre of each familiar ball */
} tally;

static void add_value(tally *sums, float value) {
    float amount;
    if (sums->root) value = sqrtf(value);
    amount = value * WEIGHT_UNIT * weight_steps[sums->next];
    if (value != 0)
        for (int label = 0; label < MODEL_LABEL_COUNT; label++)
            sums->scores[label] += amount * weights[sums->next * MODEL_LABEL_COUNT + label];
#if BALLS
    for (int ball = 0; ball < BALLS; ball++) {
        float gap = (value - ball_centres[sums->next * BALLS + ball] * CENTRE_UNIT) * ball_scales[sums->next] *
                    SCALE_UNIT;
        sums->distances[ball] += gap * gap;
    }
#endif
    sums->next++;
}

static inline void add_shares(tally *sums, const uint32_t *counts, int bins, int32_t pixels) {
    for (int bin = 0; bin < bins; bin++) add_value(sums, (float)counts[bin] / (float)MAX(pixels, 1));
}
