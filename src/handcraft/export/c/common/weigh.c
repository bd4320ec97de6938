/* ---- A layer's sums, for a block of units at a time: few enough that they stay in registers ---- */

/* Swaps the middle two of every four, so that a word's even and odd bytes become its two pairs. */
static inline int interleaved(int index) { return (index & ~3) | (index & 1) << 1 | (index >> 1 & 1); }

/* The inputs that a layer reads. Those beyond `count` have weights of 0. */
static inline int in_groups(int count) { return (count + GROUP_INPUTS - 1) / GROUP_INPUTS * GROUP_INPUTS; }

/* One unit's sum so far, and a group of four inputs. Weights of 16 bits are interleaved, like the values' halves. */
static INLINED int32_t add_group(int32_t sum, const uint8_t *values, const layer_weight *weights) {
#if HAS_PAIRS
    uint32_t even = __uxtb16(word_at(values)), odd = __uxtb16(word_at(values) >> 8), first = word_at(weights);
    if (sizeof *weights == 1) return __smlad(__sxtb16(first >> 8), odd, __smlad(__sxtb16(first), even, sum));
    return __smlad(word_at(weights + 2), odd, __smlad(first, even, sum));
#else
    UNROLLED for (int input = 0; input < GROUP_INPUTS; input++)
        sum += values[input] * weights[sizeof *weights == 1 ? input : interleaved(input)];
    return sum;
#endif
}

/* The sums of the units from `first` on. `weights` is [block][group of inputs][unit][input]. */
static void weigh_block(const uint8_t *values, int count, const layer_weight *weights, int first,
                        int32_t *restrict out) {
    int32_t sums[BLOCK_UNITS] = {0};
    weights += first * in_groups(count);
    UNROLLED for (int groups = in_groups(count) / GROUP_INPUTS; groups > 0; groups--, values += GROUP_INPUTS) {
        UNROLLED for (int unit = 0; unit < BLOCK_UNITS; unit++, weights += GROUP_INPUTS) {
            sums[unit] = add_group(sums[unit], values, weights);
        }
    }
    UNROLLED for (int unit = 0; unit < BLOCK_UNITS; unit++) out[unit] = sums[unit];
}
