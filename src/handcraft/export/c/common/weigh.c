/* ---- A layer's sums, for a block of units at a time: few enough that they stay in registers ---- */

/* The inputs that a layer reads. Those beyond `count` have weights of 0. */
static inline int in_groups(int count) { return (count + GROUP_INPUTS - 1) / GROUP_INPUTS * GROUP_INPUTS; }

/* One unit's sum so far, and a group of four inputs. */
static INLINED int32_t add_group(int32_t sum, const uint8_t *values, const layer_weight *weights) {
#if HAS_PAIRS
    uint32_t even = __uxtb16(word_at(values)), odd = __uxtb16(word_at(values) >> 8), first = word_at(weights);
    if (sizeof *weights == 1) return __smlad(__sxtb16(first >> 8), odd, __smlad(__sxtb16(first), even, sum));
    sum = __smlad(first, (even & 0xFFFFu) | odd << 16, sum);
    return __smlad(word_at(weights + 2), even >> 16 | (odd & 0xFFFF0000u), sum);
#else
    UNROLLED for (int input = 0; input < GROUP_INPUTS; input++) sum += values[input] * weights[input];
    return sum;
#endif
}

/* The sums of the units from `first` on. `weights` is [block][group of inputs][unit][input]. */
static void weigh_block(const uint8_t *values, int count, const layer_weight *weights, int first,
                        int32_t *restrict out) {
    int32_t sums[BLOCK_UNITS] = {0};
    weights += first * in_groups(count);
    for (const uint8_t *end = values + count; values < end;
         values += GROUP_INPUTS, weights += GROUP_INPUTS * BLOCK_UNITS)
        UNROLLED for (int unit = 0; unit < BLOCK_UNITS; unit++) sums[unit] =
            add_group(sums[unit], values, weights + GROUP_INPUTS * unit);
    UNROLLED for (int unit = 0; unit < BLOCK_UNITS; unit++) out[unit] = sums[unit];
}
