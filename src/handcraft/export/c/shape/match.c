/* ---- Matching: every tile and scale is searched, and then an edge of the image counts for one part only ---- */

typedef struct {
    float x, y, normal_x, normal_y; /* in the full image; the normal points to the lighter side */
    float credit;                   /* what it adds to the share that was seen */
} held_edge;

typedef struct {
    union {
        searcher searching;
        struct {
            evidence work;
            held_edge own[SCORE_POINTS], rival[SCORE_POINTS];
        } judging;
    } step;
    lead_list leads;
} matcher;

/* Add the claims of a template at scales from `task.scales`. */
static void match_template(matcher *work, quest task, claim_list *claims) {
    const shape_template *shape = task.shape;
    float ratio = task.scales[1] / task.scales[0], share = luck(shape, power_of_two(shape->score_level - 1));
    int top = shape->levels - 1, steps = MAX(1, (int)ceilf(logf(ratio) * points_of(shape, top)->radius / STEP));
    tile part;
    part.share = MIN(task.threshold + share * (1 - task.threshold), MOST_ASKED);
    for (int step = 0; step < steps; step++) {
        part.scale = task.scales[0] * power(ratio, ((float)step + 0.5f) / (float)steps);
        task.octave = MAX((int)rintf(logf(part.scale) / logf(2)), -top);
        if (top + task.octave >= task.octaves->last) continue;
        part.place = stage_at(&task, top, SEARCH_POINTS);
        for (part.top = -1; part.top < part.place.image->height - 1; part.top += TILE)
            for (part.left = -1; part.left < part.place.image->width - 1; part.left += TILE) {
                part.width = MIN(TILE_SIDE, part.place.image->width + 1 - part.left);
                part.height = MIN(TILE_SIDE, part.place.image->height + 1 - part.top);
                work->leads.count = work->leads.crowded = 0;
                search_tile(&work->step.searching, shape, &part, &work->leads);
                follow(&task, &work->leads, work->step.judging.work.found);
                for (int index = 0; index < work->leads.count; index++)
                    pursue(&task, work->leads.items[index].at, &work->step.judging.work, claims);
                claims->crowded |= work->leads.crowded;
            }
    }
}

/* The edges that a claim rests on are measured again, since they are too many to keep. Returns their number. */
static int hold_edges(const claim *item, evidence *work, held_edge *edges) {
    stage place = score_stage(&item->task, item->strictly);
    weigh(&place, &item->at, item->strictly, 0, work);
    for (int index = 0; index < place.count; index++) {
        const edge *each = &work->found[index];
        float sign = each->contrast < 0 ? -1.0f : 1.0f;
        held_edge made = {(each->x + each->normal_x * each->offset) * place.zoom,
                          (each->y + each->normal_y * each->offset) * place.zoom, each->normal_x * sign,
                          each->normal_y * sign, work->seen[index] * place.points[index].share};
        edges[index] = made;
    }
    return place.count;
}

static float total_credit(const held_edge *edges, int count) {
    float sum = 0;
    for (int index = 0; index < count; index++) sum += edges[index].credit;
    return sum;
}

/* Take the credit from those of `count` own edges that a rival holds. */
static void yield_edges(matcher *work, int count, const claim *rival) {
    const held_edge *held = work->step.judging.rival;
    int held_count = hold_edges(rival, &work->step.judging.work, work->step.judging.rival);
    float across = power_of_two(MAX(rival->task.shape->score_level + rival->task.octave, 0));
    float along = MAX(rival->task.shape->length * rival->at.scale / (float)held_count, across) + across;
    for (int index = 0; index < count; index++) {
        held_edge *own = &work->step.judging.own[index];
        for (int step = 0; own->credit > 0 && step < held_count; step++) {
            const held_edge *other = &held[(index + step) % held_count]; /* another pose of one part matches at once */
            float dx = other->x - own->x, dy = other->y - own->y;
            if (fabsf(dx * other->normal_x + dy * other->normal_y) < across && other->credit > 0 &&
                fabsf(dx * other->normal_y - dy * other->normal_x) < along &&
                other->normal_x * own->normal_x + other->normal_y * own->normal_y > 0.70710678f)
                own->credit = 0;
        }
    }
}

/* Keep the claims that stand, each with the score of the edges that those before it have left. */
static void settle(matcher *work, claim_list *claims) {
    int kept = 0;
    for (claim *item = claims->items; item < claims->items + claims->count; item++) {
        int count = hold_edges(item, &work->step.judging.work, work->step.judging.own);
        float remaining = total_credit(work->step.judging.own, count), needed = OWN * remaining;
        for (const claim *rival = claims->items; rival < claims->items + kept && remaining >= needed; rival++) {
            float dx = rival->at.x - item->at.x, dy = rival->at.y - item->at.y;
            float reach = full_radius(&item->task) * item->at.scale + full_radius(&rival->task) * rival->at.scale;
            if (dx * dx + dy * dy >= reach * reach) continue;
            yield_edges(work, count, rival);
            remaining = total_credit(work->step.judging.own, count);
        }
        item->judged.score = MIN(item->judged.worth * above_chance(remaining, item->judged.chance), 1);
        if (remaining >= needed && item->judged.score >= item->task.threshold) claims->items[kept++] = *item;
    }
    claims->count = kept;
}

/* The example's own rectangle, carried into the image. */
static rectangle rectangle_of(const claim *item) {
    const shape_template *shape = item->task.shape;
    float scale = CLAMP(item->at.scale, item->task.scales[0], item->task.scales[1]);
    rectangle place;
    set_angle(&place, item->at.angle / RADIANS);
    place.centre[0] = item->at.x + (place.cos * shape->to_centre[0] + place.sin * shape->to_centre[1]) * scale;
    place.centre[1] = item->at.y + (place.cos * shape->to_centre[1] - place.sin * shape->to_centre[0]) * scale;
    for (int axis = 0; axis < 2; axis++) place.size[axis] = shape->size[axis] * scale;
    return place;
}

/* The copies of all templates. The matcher and the claims share the buffer from `spare` to `end`. */
static claim_list match(const pyramid *octaves, const model_options *options, uint8_t *spare, uint8_t *end) {
    matcher *work = take(&spare, sizeof *work);
    claim_list claims = {take(&spare, 0), 0, 0, 0};
    claims.capacity = (int)MIN((size_t)(end - spare) / sizeof(claim), INT16_MAX);
    for (const shape_template *shape = shape_templates; shape < shape_templates + SHAPES; shape++) {
        quest task = {
            shape, octaves, {shape->scales[0], shape->scales[1]}, MAX((float)options->threshold, LOWEST_SCORE), 0};
        if (options->min_size > 0)
            task.scales[0] = (float)MAX(options->min_size / MIN(shape->size[0], shape->size[1]), LEAST_SCALE);
        if (options->max_size > 0)
            task.scales[1] = (float)MIN(options->max_size / MAX(shape->size[0], shape->size[1]), MOST_SCALE);
        if (task.scales[0] <= task.scales[1]) match_template(work, task, &claims);
    }
    settle(work, &claims);
    return claims;
}

typedef char matcher_fits[sizeof(matcher) + 2 * ALIGNMENT <= MATCHER_BYTES && sizeof(claim) <= CLAIM_BYTES ? 1 : -1];
