/* ---- Candidates, and suppression by the areas that their rectangles share ---- */

typedef struct {
    rectangle place;
    float proposed; /* the proposer's score */
    float rank;     /* the straightener's log odds of an object being near, and in the end all the evidence */
} candidate;

/* The mean of a ramp that is held within the limit on either side of 0. */
static float mean_held(float start, float end, float limit) {
    float first = CLAMP(start, -limit, limit), last = CLAMP(end, -limit, limit);
    if (first == last) return first;
    return ((last - first) * (first + last) / 2 + last * (end - last) - first * (start - first)) / (end - start);
}

/* In a's own axes, the integral of the y of b's outline, held to a. */
static float shared_area(const rectangle *a, const rectangle *b) {
    float dx = b->centre[0] - a->centre[0], dy = b->centre[1] - a->centre[1];
    float right = a->size[0] / 2, bottom = a->size[1] / 2, area = 0, cos, sin, centre[2], u[2], v[2];
    float diagonals = a->size[0] * a->size[0] + a->size[1] * a->size[1] + b->size[0] * b->size[0] +
                      b->size[1] * b->size[1];
    if (2 * (dx * dx + dy * dy) >= diagonals) return 0;
    cos = b->cos * a->cos + b->sin * a->sin, sin = b->sin * a->cos - b->cos * a->sin;
    centre[0] = dx * a->cos - dy * a->sin, centre[1] = dx * a->sin + dy * a->cos;
    u[0] = b->size[0] / 2 * cos, u[1] = -b->size[0] / 2 * sin;
    v[0] = b->size[1] / 2 * sin, v[1] = b->size[1] / 2 * cos;
    for (int side = 0; side < 4; side++) {
        float x = centre[0] - u[0] - v[0], y = centre[1] - u[1] - v[1], run = 2 * u[0], rise = 2 * u[1];
        float start = CLAMP(x, -right, right), end = CLAMP(x + run, -right, right);
        if (start != end)
            area += (end - start) * mean_held(y + (start - x) / run * rise, y + (end - x) / run * rise, bottom);
        u[0] = v[0], u[1] = v[1];
        v[0] = -run / 2, v[1] = -rise / 2;
    }
    return fabsf(area);
}

/* Whether its IoU with each of `count` others is at most `overlap`, and none shares more than `contained` of the
 * smaller. */
static int stands_apart(const rectangle *place, const candidate *others, int count, float overlap, float contained) {
    float area = place->size[0] * place->size[1];
    for (const candidate *other = others; other < others + count; other++) {
        float shared = shared_area(&other->place, place), others_area = other->place.size[0] * other->place.size[1];
        if (shared > overlap * (area + others_area - shared) || shared > 1.0001f * contained * MIN(area, others_area))
            return 0;
    }
    return 1;
}

/* Sort by falling rank, keep those that stand apart from the better ones, and return their number. */
static int keep_best(candidate *items, int count, float overlap, float contained) {
    int kept = 0;
    for (int index = 1; index < count; index++) {
        candidate item = items[index];
        INSERT_RANKED(items, index, count, item, rank);
    }
    for (int index = 0; index < count; index++)
        if (stands_apart(&items[index].place, items, kept, overlap, contained)) items[kept++] = items[index];
    return kept;
}
