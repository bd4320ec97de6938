/* ---- The linear scorer. Each value is weighed as it is computed, so the vector is never stored. ---- */

typedef struct {
    float *scores;
    int32_t next;
    int root;
} tally;

static void add_value(tally *sums, float value) {
    float amount = (sums->root ? sqrtf(value) : value) * (float)WEIGHT_UNIT * weight_steps[sums->next];
    for (int label = 0; label < MODEL_LABEL_COUNT; label++)
        sums->scores[label] += amount * weights[sums->next * MODEL_LABEL_COUNT + label];
    sums->next++;
}

#if HISTOGRAMS
static void add_shares(tally *sums, const uint32_t *counts, int bins, int32_t pixels) {
    for (int bin = 0; bin < bins; bin++) add_value(sums, (float)counts[bin] / (float)MAX(pixels, 1));
}
#endif
