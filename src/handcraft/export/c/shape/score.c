/* ---- The score of a pose: the share of the outline that has its edge, less the share that clutter would give ---- */

typedef struct {
    edge found[MOST_POINTS];
    float seen[MOST_POINTS];   /* of each point, from 0 to 1 */
    float ratios[MOST_POINTS]; /* of its edge's contrast to what the others lead one to expect */
    float gain;                /* the contrast, as a multiple of the example's */
} evidence;

typedef struct {
    float score, chance;
    float worth; /* the most that it can score, for its size and its credibility */
} verdict;

/* From 0 at the first of a span to 1 at the second. */
static inline float ramp(float value, const float *span) {
    float share = (value - span[0]) / (span[1] - span[0]);
    return share <= 0 ? 0 : MIN(share, 1);
}

/* The value that sorting would put at `rank`. The values are shuffled. */
static float ranked(float *values, int count, int rank) {
    for (int low = 0, high = count - 1; low < high;) {
        float pivot = values[rank];
        int left = low, right = high;
        while (left <= right) {
            while (values[left] < pivot) left++;
            while (pivot < values[right]) right--;
            if (left <= right) {
                float other = values[left];
                values[left++] = values[right];
                values[right--] = other;
            }
        }
        if (right < rank) low = left;
        if (rank < left) high = right;
    }
    return values[rank];
}

/* What the image shows of each point. A `gain` of 0 is estimated. Returns the mean of what was seen. */
static float weigh(const stage *place, const pose *at, int strictly, float gain, evidence *out) {
    const float *offsets = tolerances + 4 * strictly, *slants = offsets + 2;
    float sum = 0;
    measure(place, at, offsets[1], out->found);
    for (int index = 0; index < place->count; index++)
        out->seen[index] = out->ratios[index] = fabsf(out->found[index].contrast) / place->points[index].contrast;
    if (gain == 0) gain = ranked(out->seen, place->count, (int)(place->count * GAIN_QUANTILE));
    out->gain = MAX(gain, LEAST_GAIN);
    for (int index = 0; index < place->count; index++) {
        const edge *each = &out->found[index];
        float fits = (1 - ramp(fabsf(each->offset), offsets)) * (1 - ramp(fabsf(each->slant), slants));
        out->ratios[index] /= out->gain;
        sum += out->seen[index] = fits * ramp(out->ratios[index], faint_span) * (each->contrast < 0 ? INVERTED : 1);
    }
    return sum / (float)place->count;
}

/* The share of so short an outline that some place in any photo will fit, to within about `pixel`. */
static float luck(const shape_template *shape, float pixel) {
    return CLAMP(LUCKY_LENGTH * pixel / shape->length - FREE_LUCK, 0, MOST_LUCK);
}

/* By what share a scale is outside its range. */
static float stretch(const quest *task, float scale) {
    return fabsf(logf(scale / CLAMP(scale, task->scales[0], task->scales[1])));
}

static float above_chance(float share, float chance) { return MAX(share - chance, 0) / (1 - chance); }

/* The least of eight directions' shares in what was seen, against their shares in the outline. */
static float balance(const stage *place, const float *seen, float credit) {
    float least = HUGE_VALF;
    for (const float *direction = balance_directions; direction < balance_directions + 16; direction += 2) {
        float found = 0, all = 1e-6f;
        for (int index = 0; index < place->count; index++) {
            const point *each = &place->points[index];
            float facing = each->normal_x * direction[0] + each->normal_y * direction[1];
            facing = (facing * facing) * (facing * facing) * each->share;
            found += seen[index] * facing;
            all += facing;
        }
        least = MIN(least, found / credit / all);
    }
    return least;
}

/* Loosely on a coarse level, which forgives how real copies differ, or strictly on the next finer one. */
static stage score_stage(const quest *task, int strictly) {
    return stage_at(task, MAX(task->shape->score_level - strictly, 0), SCORE_POINTS);
}

/* A score below `least` may be too high, since what would lower it is then not measured. */
static verdict judge(const quest *task, const pose *at, int strictly, float least, evidence *work) {
    stage place = score_stage(task, strictly);
    stage blanks = with_points(place, points_of(task->shape, BLANKS), MOST_POINTS, task->shape->score_level);
    float credit = 0, mean = 0, agreement = 0, scatter = 0, divisor, credibility;
    verdict made = {0, luck(task->shape, place.points_zoom * (strictly ? STRICT_PIXEL : 1)), 0};
    weigh(&place, at, strictly, 0, work);
    for (int index = 0; index < place.count; index++) credit += work->seen[index] * place.points[index].share;
    if ((made.score = above_chance(credit, made.chance)) < least) return made;
    for (int index = 0; index < place.count; index++) {
        float part = work->seen[index] * place.points[index].share;
        work->ratios[index] = part > 0 ? logf(work->ratios[index] + 1e-3f) : 0;
        mean += part * work->ratios[index];
    }
    divisor = MAX(credit, 1e-6f);
    for (int index = 0; index < place.count; index++) {
        float part = work->seen[index] * place.points[index].share / divisor,
              deviation = fabsf(work->ratios[index] - mean / divisor);
        scatter += part * deviation;
        if (deviation < AGREEING) agreement += part;
    }
    /* Two signs of a coincidence: edges of one direction only, and contrasts that do not agree. */
    credibility = ONE_WAY + balance(&place, work->seen, divisor);
    credibility = MIN(credibility, 1) * CLAMP(1 - SCATTER_COST * (scatter - SCATTER), SCATTERED, 1);
    made.worth = 1 - STRETCH * stretch(task, at->scale);
    made.worth = MAX(made.worth, 0) * credibility;
    if (!strictly && !at->polarity) made.chance += (1 - made.chance) * MIXED_LUCK;
    if (blanks.count && above_chance(credit, made.chance) * made.worth >= least) {
        pose either = *at;
        float clutter = CLAMP(2 * (explained[strictly] - agreement), LEAST_CLUTTER, 1) * CLUTTER;
        either.polarity = 0;
        clutter *= weigh(&blanks, &either, strictly, work->gain, work);
        made.chance += (1 - made.chance) * MIN(clutter, MOST_CHANCE);
    }
    made.score = above_chance(credit, made.chance) * made.worth;
    return made;
}
