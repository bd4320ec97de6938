/* ---- The sliding-window detector: hits vote for boxes, which are scored, refined and suppressed ---- */

typedef struct {
    union {
        level_scanner scanning;
#if REFINED
        patch refining;
#endif
    } step;
    scan_state state;
} workspace;

typedef char workspace_fits[sizeof(workspace) + 2 * ALIGNMENT <= WORKSPACE_BYTES && sizeof(hit) == HIT_BYTES ? 1 : -1];

static void hit_box(const scan_state *state, const hit *item, float *box) {
    for (int side = 0; side < 4; side++)
        box[side] = hit_place(state, item, side % 2, object_boxes[4 * item->shape + side]);
}

static float box_area(const float *box) { return (box[2] - box[0]) * (box[3] - box[1]); }

static float shared_area(const float *a, const float *b) {
    float width = MIN(a[2], b[2]) - MAX(a[0], b[0]), height = MIN(a[3], b[3]) - MAX(a[1], b[1]);
    return MAX(width, 0) * MAX(height, 0);
}

static float iou(const float *a, const float *b) {
    float shared = shared_area(a, b);
    return shared / (box_area(a) + box_area(b) - shared);
}

/* Whether two boxes of one class are taken for one object. */
static int are_rivals(const float *a, const float *b, float overlap) {
    float shared = shared_area(a, b), first = box_area(a), second = box_area(b);
    return shared > (first + second - shared) * overlap || shared > MIN(first, second) * CONTAINED;
}

/* Use up a hit and those that it suppresses. The close ones vote for `box`; the result is its score. */
static float count_votes(scan_state *state, size_t first, float *box) {
    int shape = state->hits.items[first].shape;
    float leader[4], mass = 0;
    hit_box(state, &state->hits.items[first], leader);
    memset(box, 0, sizeof leader);
    for (size_t index = first; index < state->hits.count; index++) {
        hit *item = &state->hits.items[index];
        float own[4];
        if (item->shape != shape || item->margin < 0) continue;
        hit_box(state, item, own);
        if (index != first && !are_rivals(leader, own, overlaps[shape])) continue;
        if (index == first || iou(own, leader) >= NEIGHBOURS) {
            float votes = power(item->margin + LEAST_MARGIN, VOTE_NORM);
            mass += votes;
            for (int side = 0; side < 4; side++) box[side] += votes * own[side];
        }
        item->margin = -1;
    }
    for (int side = 0; side < 4; side++) box[side] /= mass;
    return score_of(logf(mass) / VOTE_NORM, calibrations + 2 * shape);
}

static int are_one_object(const model_detection *a, const model_detection *b) {
    float first[4] = {a->x1, a->y1, a->x2, a->y2}, second[4] = {b->x1, b->y1, b->x2, b->y2};
    return a->label == b->label ? are_rivals(first, second, OVERLAP) : iou(first, second) > SAME_OBJECT;
}

static void suppress(results *found) {
    int kept = 0;
    for (int index = 0; index < found->count; index++) {
        int other = 0;
        while (other < kept && !are_one_object(&found->items[other], &found->items[index])) other++;
        if (other == kept) found->items[kept++] = found->items[index];
    }
    found->count = kept;
}

static void find(const model_image *image, const model_options *options, uint8_t *spare, uint8_t *end, results *found) {
    workspace *work = take(&spare, sizeof *work);
    const hit_list *hits = &work->state.hits;
    scan_image(&work->state, &work->step.scanning, image, options, spare, end);
    found->crowded = hits->crowded;
    for (size_t index = 0; index < hits->count; index++) {
        int shape = hits->items[index].shape;
        float box[4], score;
        if (hits->items[index].margin < 0) continue;
        score = count_votes(&work->state, index, box);
        if (score < options->threshold) continue;
#if REFINED
        refine(&work->step.refining, &work->state.octaves, shape, box);
#endif
        if (clip_box(box, image)) add_result(found, upright_detection(box, score, shape_classes[shape]));
    }
    suppress(found);
}
