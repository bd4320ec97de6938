/* ---- A layer's sums, for a block of units at a time: few enough that they stay in registers ---- */

/* `weights` is [input][unit of the block]. */
static void weigh_block(const uint8_t *value, const uint8_t *end, const layer_weight *weights, int32_t *restrict out) {
    int32_t sums[BLOCK_UNITS] = {0};
    for (; value < end; value++, weights += BLOCK_UNITS)
        UNROLLED for (int unit = 0; unit < BLOCK_UNITS; unit++) sums[unit] += *value * weights[unit];
    UNROLLED for (int unit = 0; unit < BLOCK_UNITS; unit++) out[unit] = sums[unit];
}
