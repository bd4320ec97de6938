/* ---- From a peak of the search to a scored pose: it is fitted level by level, and dropped once it cannot pass ---- */

typedef struct {
    quest task;
    pose at;
    verdict judged;
    int strictly; /* how it was judged */
    float merit;  /* of two parts that fit the same edges, the one that explains more and misses less is taken */
} claim;

typedef struct {
    claim *items; /* by falling merit */
    int count, capacity, crowded;
} claim_list;

static int freedom_of(const quest *task) {
    const shape_template *shape = task->shape;
    return (shape->angles[0] < shape->angles[1] && !shape->round ? TURNS : 0) |
           (task->scales[0] < task->scales[1] ? GROWS : 0);
}

static float wrapped(float angle) { return wrapped_degrees(angle / RADIANS) * RADIANS; }

/* How far outside the template's range an angle is. */
static float beyond(const shape_template *shape, float angle) {
    return fabsf(wrapped(angle - (shape->angles[0] + shape->angles[1]) / 2)) -
           (shape->angles[1] - shape->angles[0]) / 2;
}

/* How far a fit may err at the end of a range, in radians or as a share of the size. */
static float slack(const quest *task) { return MAX(1 / full_radius(task), LEAST_SLACK); }

/* Whether no point of the two lies more than about half a `pixel` apart. */
static int are_alike(const pose *a, const pose *b, float pixel, float radius) {
    return fabsf(a->x - b->x) < pixel / 2 && fabsf(a->y - b->y) < pixel / 2 && a->polarity == b->polarity &&
           fabsf(a->angle - b->angle) * radius < pixel / 2 && fabsf(a->scale - b->scale) * radius < pixel / 2;
}

/* Keep the leads that have their least share, and of alike ones the best. */
static void thin_out(lead_list *leads, float pixel, float radius) {
    int kept = 0;
    for (const lead *item = leads->items; item < leads->items + leads->count; item++) {
        int other = 0;
        if (!(item->share >= item->least)) continue;
        while (other < kept && !are_alike(&leads->items[other].at, &item->at, pixel, radius)) other++;
        if (other == kept) leads->items[kept++] = *item;
        else if (item->share > leads->items[other].share) leads->items[other] = *item;
    }
    leads->count = kept;
}

/* Fit leads of the coarsest level on each level down to that of the score. */
static void follow(const quest *task, lead_list *leads, edge *found) {
    int top = task->shape->levels - 1, freedom = freedom_of(task);
    for (int level = top; level >= MAX(task->shape->score_level, -task->octave); level--) {
        stage place = stage_at(task, level, FEW);
        const float *reaches = level == top ? top_reaches : down_reaches;
        for (lead *item = leads->items, *end = item + leads->count; item < end; item++) {
            lead start = *item;
            item->share = fit(&place, &item->at, freedom, reaches, GIVE_UP * item->least, found);
            if (level == top || start.share < SURE || item->share >= LOST * start.share) continue;
            /* Shading moves the edges of a coarse level, which can start a good pose nearer to wrong ones of the next.
             */
            for (const float *shift = restarts; shift < restarts + 3 * RESTARTS && leads->count < MOST_LEADS;
                 shift += 3) {
                lead *retry = &leads->items[leads->count++];
                pose tried; /* the fit only vouches for a retry. It goes on from its start, so they stay spread */
                *retry = start;
                retry->at.x += shift[0] * place.zoom;
                retry->at.y += shift[1] * place.zoom;
                if (freedom & TURNS) retry->at.angle += shift[2] / points_of(task->shape, level)->radius;
                tried = retry->at;
                retry->share = fit(&place, &tried, freedom, reaches, retry->least, found);
            }
        }
        thin_out(leads, place.zoom, full_radius(task));
    }
}

/* Of the angles at which the part looks alike, the one that shows its marks, or else the least turned. */
static float best_turn(const quest *task, pose at, evidence *work) {
    const shape_template *shape = task->shape;
    stage marks = with_points(stage_at(task, -task->octave, 0), points_of(shape, MARKS), MARK_POINTS, 0);
    float first = shape->round ? shape->rest : at.angle, period = 2 * PI / (float)shape->symmetry,
          *shares = work->seen + MARK_POINTS;
    float outside = HUGE_VALF, most = 0, chosen = first;
    int taken = 0;
    for (int turn = 0; turn < shape->symmetry; turn++)
        outside = fminf(outside, fmaxf(beyond(shape, first + period * (float)turn), 0));
    for (int turn = 0; turn < shape->symmetry; turn++) {
        at.angle = first + period * (float)turn;
        shares[turn] = beyond(shape, at.angle) > outside + slack(task) ? -1
                       : marks.count                                   ? weigh(&marks, &at, 0, 0, work)
                                                                       : 0;
        most = MAX(most, shares[turn]);
    }
    /* First the least turned of all; then, if it misses the marks, the least turned of those that show them. */
    for (int pass = 0; pass < 2 && (!pass || most > shares[taken] + MARK_MARGIN); pass++) {
        float least = HUGE_VALF;
        for (int turn = 0; turn < shape->symmetry; turn++) {
            float angle = first + period * (float)turn, distance = fabsf(wrapped(angle - shape->rest));
            if (shares[turn] >= (pass ? most - MARGIN : 0) && distance < least)
                least = distance, chosen = angle, taken = turn;
        }
    }
    return chosen;
}

static void add_claim(claim_list *claims, claim item) {
    INSERT_RANKED(claims->items, claims->count, claims->capacity, item, merit);
    if (claims->count < claims->capacity) claims->count++;
    else claims->crowded = 1;
}

/* Fit a pose to the full image, and claim it if it reaches the threshold. */
static void finish(const quest *task, pose rough, evidence *work, claim_list *claims) {
    const shape_template *shape = task->shape;
    int freedom = freedom_of(task);
    claim best = {*task, rough, {0, 0, 0}, 0, 0};
    stage place;
    verdict other;
    float fine;
    for (int level = shape->score_level - 1; level >= -task->octave; level--) {
        place = stage_at(task, level, SOME);
        fit(&place, &best.at, freedom, between_reaches, 0, work->found);
    }
    if (shape->symmetry > 1) {
        float turn = best_turn(task, best.at, work) - best.at.angle;
        best.at.angle += turn;
        rough.angle += turn;
    }
    if (shape->round && points_of(shape, MARKS)->count) freedom |= TURNS;
    place = stage_at(task, -task->octave, MOST_POINTS);
    fine = fit(&place, &best.at, freedom, finest_reaches, 0, work->found);
    best.judged = judge(task, &best.at, 0, task->threshold - MARGIN, work);
    other = judge(task, &best.at, 1, MAX(best.judged.score, task->threshold - MARGIN), work);
    if (other.score > best.judged.score) best.judged = other, best.strictly = 1;
    if (best.judged.score < 1 - MARGIN) { /* fine edges that differ from the example's can lead the fit astray */
        other = judge(task, &rough, 0, MAX(best.judged.score + MARGIN, task->threshold), work);
        if (other.score - MARGIN > best.judged.score) best.judged = other, best.strictly = 0, best.at = rough;
    }
    best.merit = shape->length * best.at.scale * (best.judged.score + fine * best.judged.worth - 1);
    if (best.judged.score >= task->threshold && beyond(shape, best.at.angle) <= slack(task)) add_claim(claims, best);
}

/* Finish a pose of a size that may be, and in each contrast if the search could not tell. */
static void finish_each(const quest *task, pose at, evidence *work, claim_list *claims) {
    static const int polarities[3] = {0, 1, -1};
    if (!(stretch(task, at.scale) <= (freedom_of(task) & GROWS ? slack(task) : MOST_STRETCH))) return;
    if (at.polarity) finish(task, at, work, claims);
    else
        for (int index = 0; index < 3; index++) at.polarity = polarities[index], finish(task, at, work, claims);
}

/* Judge a followed pose. If it promises, finish it, or a closer fit of it, or one of another size. */
static void pursue(const quest *task, pose at, evidence *work, claim_list *claims) {
    int freedom = freedom_of(task), level = task->shape->score_level;
    stage place = stage_at(task, level, SCORE_POINTS);
    float score;
    fit(&place, &at, freedom, settle_reaches, 0, work->found);
    score = judge(task, &at, 0, MIN(task->threshold - PROMISING, doubtful[0]), work).score;
    if (score >= task->threshold) {
        finish_each(task, at, work, claims);
    } else if (score >= task->threshold - PROMISING) {
        pose closer = at;
        place = stage_at(task, MAX(level - 1, 0), SOME);
        fit(&place, &closer, freedom, unsure_reaches, 0, work->found);
        if (judge(task, &closer, 1, task->threshold - MARGIN, work).score >= task->threshold - MARGIN)
            finish_each(task, closer, work, claims);
    }
    if (freedom & GROWS || score < doubtful[0] || score >= doubtful[1]) return;
    place = stage_at(task, level, SOME); /* a part that is nearer than its example looks larger */
    fit(&place, &at, freedom | GROWS, stretching_reaches, 0, work->found);
    score = MAX(score + MARGIN, task->threshold);
    if (judge(task, &at, 0, score, work).score >= score) finish_each(task, at, work, claims);
}
