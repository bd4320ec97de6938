/* ---- The two-stage detector: a coarse scan proposes places, which are straightened, judged and named ---- */

typedef struct {
    union {
        level_scanner scanning;
        patch judging;
    } step;
    scan_state state;
} workspace;

typedef char workspace_fits[sizeof(workspace) + 3 * ALIGNMENT <= WORKSPACE_BYTES && sizeof(hit) == HIT_BYTES &&
                                    sizeof(candidate) == CANDIDATE_BYTES
                                ? 1
                                : -1];

static candidate candidate_of(const scan_state *state, const hit *item) {
    const float *scales = state->scales[item->level], *turn = proposer_turns + 3 * item->shape;
    candidate made;
    for (int axis = 0; axis < 2; axis++) {
        made.place.centre[axis] = hit_place(state, item, axis, (float)(windows[2 * item->shape + axis] * CELL) / 2);
        made.place.size[axis] = (scales[0] + scales[1]) / 2 * proposer_object[axis];
    }
    made.place.degrees = turn[0];
    made.place.cos = turn[1];
    made.place.sin = turn[2];
    made.rank = made.proposed = item->margin + PROPOSER_FLOOR;
    return made;
}

/* Of the hits that stand apart: all the strong ones, and a number of others that goes by the image's area. */
static int propose(const scan_state *state, candidate *items, int capacity, int *crowded) {
    double growth = growth_of(state->octaves.images), side = CLAMP(growth, LEAST_GROWTH, LARGEST_GROWTH);
    int32_t weak = MAX((int32_t)rint(PROPOSALS * side * side), 1), looks = HITS_PER_PROPOSAL * weak;
    int count = 0;
    for (size_t index = 0; index < state->hits.count; index++) {
        candidate item = candidate_of(state, &state->hits.items[index]);
        int strong = item.proposed >= STRONG;
        if (!strong && (!weak || !looks--)) return count;
        if (!stands_apart(&item.place, items, count, PROPOSAL_OVERLAP, 1)) continue;
        if (count == capacity) return *crowded = 1, count;
        items[count++] = item;
        weak -= !strong;
    }
    *crowded = state->hits.crowded;
    return count;
}

/* Correct each once, dropping those that are not near an object or that come to the same place as a better one. */
static int straighten(workspace *work, candidate *items, int count, float least) {
    int kept = 0;
    for (int index = 0; index < count; index++) {
        float outputs[STRAIGHTENER_OUTPUTS];
        run_head(&straightener, &work->step.judging, &work->state.octaves, &items[index].place, outputs);
        if (!(outputs[NEAR] > least)) continue;
        items[kept] = items[index];
        items[kept].rank = outputs[NEAR];
        correct(&items[kept++].place, outputs);
    }
    return keep_best(items, kept, SAME_PLACE, 1);
}

/* A larger image has more places for false objects of sizes that an enlarged photo could not show. They need more
 * evidence, unless one is so sure that the image must show more of the scene instead. */
static void doubt_specks(candidate *items, int count, float growth) {
    float penalty = SPECK_WEIGHT * logf(MAX(growth, 1)), largest = SPECK_AREA * growth * growth;
    for (const candidate *item = items; item < items + count; item++)
        if (item->place.size[0] * item->place.size[1] < largest && item->rank >= calibration[0] + 2 * penalty) return;
    for (candidate *item = items; item < items + count; item++)
        if (item->place.size[0] * item->place.size[1] < largest) item->rank -= penalty;
}

/* Score and name each. Doubt about the class lowers a score, but never across 0.5. */
static void report(workspace *work, const candidate *items, int count, double threshold, results *found) {
    const pyramid *octaves = &work->state.octaves;
#if MODEL_LABEL_COUNT > 1
    const namer *naming = namer_for(octaves->images);
#endif
    for (const candidate *item = items; item < items + count; item++) {
        float score = score_of(item->rank, calibration);
        int label = 0;
#if MODEL_LABEL_COUNT > 1
        float chance = 1, lowest = score >= 0.5f ? 0.5f : 0;
        if (score >= threshold) label = name_object(naming, &work->step.judging, octaves, &item->place, &chance);
        score = lowest + (score - lowest) * chance;
#endif
        if (score >= threshold)
            add_rectangle(found, octaves->images, &item->place, class_roundness[label], score, label);
    }
}

static void find(const model_image *image, const model_options *options, uint8_t *spare, uint8_t *end, results *found) {
    int capacity = LEAST_CANDIDATES + (int)((int32_t)image->width * image->height / CANDIDATE_PIXELS), count;
    workspace *work = take(&spare, sizeof *work);
    candidate *items = take(&spare, capacity * sizeof *items);
    scan_image(&work->state, &work->step.scanning, image, options, spare, end);
    count = propose(&work->state, items, capacity, &found->crowded);
    for (int pass = 0; pass < CORRECTIONS; pass++) count = straighten(work, items, count, least_near[pass]);
    for (candidate *item = items; item < items + count; item++) {
        float odds;
        run_head(&judge, &work->step.judging, &work->state.octaves, &item->place, &odds);
        item->rank = evidence_weights[0] * odds + evidence_weights[1] * item->rank +
                     evidence_weights[2] * item->proposed;
    }
    if (options->min_size == 0) doubt_specks(items, count, (float)growth_of(image));
    count = keep_best(items, count, OVERLAP, CONTAINED);
    report(work, items, count, options->threshold, found);
}
