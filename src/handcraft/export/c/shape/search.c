/* ---- The exhaustive search of the coarsest level, a tile at a time.
 *
 * Each pixel gets a code for its gradient's direction and strength. `responses` holds what a code adds for a point of
 * each direction: to the sum for the example's own contrast, and in the upper half to that for the opposite one. ----
 */

enum { TILE = TILE_SIDE - 2, CODE_SIDE = TILE_SIDE + 2 * MOST_REACH, RUN_POINTS = 8 };
enum { NEARLY = -1 }; /* in place of a score: the sum was given up late */

typedef struct {
    pose at;
    float share, least; /* of its points that came home, and what that must stay above */
} lead;

typedef struct {
    lead items[MOST_LEADS];
    int count, crowded;
} lead_list;

typedef struct {
    struct {
        const uint8_t *code; /* for the tile's first place */
        const uint32_t *responses;
    } points[SEARCH_POINTS];
    int count;
    int32_t needed[SEARCH_POINTS / RUN_POINTS]; /* after each run of points */
} turned_points;

typedef struct {
    uint8_t codes[CODE_SIDE * CODE_SIDE];
    int16_t scores[3][TILE_SIDE * TILE_SIDE]; /* at three angles: four times the score, and the polarity plus 1 */
    turned_points turned;
} searcher;

/* A tile of one scale. Its outermost places only serve as neighbours. */
typedef struct {
    stage place;
    int left, top, width, height;
    float scale, share;
} tile;

static int gradient_code(int across, int down, float faint) {
    int wide = abs(across), high = abs(down), direction;
    float square = (float)(across * across + down * down);
    if (!wide && !high) return 0;
    direction = octant_directions[OCTANT_STEPS * MIN(wide, high) / MAX(wide, high)];
    if (high > wide) direction = DIRECTIONS / 4 - direction;
    if (across < 0) direction = DIRECTIONS / 2 - direction;
    if (down < 0) direction = DIRECTIONS - direction;
    return direction % DIRECTIONS * STRENGTHS + (int)(square / (square + 64 * faint * faint) * (STRENGTHS - 1) + 0.5f);
}

/* By Sobel's sums. Outside the image there is no gradient. */
static void encode_tile(const tile *part, float faint, uint8_t *codes) {
    const model_image *image = part->place.image;
    int left = part->left - MOST_REACH, top = part->top - MOST_REACH;
    int right = MIN(left + part->width + 2 * MOST_REACH, image->width),
        bottom = MIN(top + part->height + 2 * MOST_REACH, image->height);
    memset(codes, 0, CODE_SIDE * CODE_SIDE);
    for (int y = MAX(top, 0); y < bottom; y++) {
        int smooth[2] = {0, 0}, rise[2] = {0, 0}; /* of the two columns before */
        for (int x = MAX(left, 0) - 1; x <= right; x++) {
            int above = plane_near(image, x, y - 1, 0), below = plane_near(image, x, y + 1, 0);
            int sum = above + 2 * plane_near(image, x, y, 0) + below;
            if (x > MAX(left, 0))
                codes[(y - top) * CODE_SIDE + x - 1 - left] = (uint8_t)gradient_code(
                    sum - smooth[0], rise[0] + 2 * rise[1] + below - above, faint);
            smooth[0] = smooth[1], smooth[1] = sum;
            rise[0] = rise[1], rise[1] = below - above;
        }
    }
}

static void turn_points(const tile *part, float angle, const uint8_t *codes, turned_points *turned) {
    float cos, sin, scale = part->scale * part->place.points_zoom / part->place.zoom;
    int count = turned->count = (part->place.count + RUN_POINTS - 1) / RUN_POINTS * RUN_POINTS;
    int32_t needed = MAX(1, (int32_t)(SEARCH * part->share * (float)(count * FULL)));
    cos_and_sin(angle / RADIANS, &cos, &sin);
    for (int index = 0; index < count; index++) {
        const point *each = &part->place.points[index % part->place.count];
        int x = (int)((cos * each->x + sin * each->y) * scale + (MOST_REACH + 0.5f));
        int y = (int)((cos * each->y - sin * each->x) * scale + (MOST_REACH + 0.5f));
        float normal_x = cos * each->normal_x + sin * each->normal_y,
              normal_y = cos * each->normal_y - sin * each->normal_x;
        int direction = gradient_code((int)(1024 * normal_x), (int)(1024 * normal_y), 1) / STRENGTHS;
        turned->points[index].code = codes + y * CODE_SIDE + x;
        turned->points[index].responses = responses + (DIRECTIONS - direction) * STRENGTHS;
    }
    /* A sum is given up once it falls two runs behind, or after the first if that shows nothing. */
    for (int done = RUN_POINTS; done <= count; done += RUN_POINTS)
        turned->needed[done / RUN_POINTS - 1] = done == count
                                                    ? needed
                                                    : MAX(needed * (done - RUN_POINTS) / (count - RUN_POINTS) - FULL,
                                                          1);
}

/* The sums' difference finds a part of either contrast, and their total one on a ground that is both light and dark. */
static int16_t score_place(const turned_points *turned, int place) {
    uint32_t sums = 0;
    int32_t score = 0, difference = 0;
    for (int done = 0; done < turned->count;) {
        int32_t same, opposite;
        UNROLLED for (int index = done; index < done + RUN_POINTS; index++)
            sums += turned->points[index].responses[turned->points[index].code[place]];
        done += RUN_POINTS;
        same = (int32_t)(sums & 0xFFFF) - done * RESPONSE_BIAS, opposite = (int32_t)(sums >> 16) - done * RESPONSE_BIAS;
        difference = same - opposite;
        score = MAX(abs(difference), (same + opposite) * EITHER / 16);
        if (score < turned->needed[done / RUN_POINTS - 1]) return 2 * done > turned->count ? NEARLY : 0;
    }
    return (int16_t)(4 * score + (abs(difference) < score ? 1 : difference > 0 ? 2 : 0));
}

/* Every other place of every other row is scored, and then the neighbours of those that came near. Returns a bit
 * for each row that has a score. */
static uint64_t score_tile(const turned_points *turned, const tile *part, int16_t *scores) {
    uint64_t rows = 0;
    for (int y = 0; y < part->height; y += 2)
        for (int x = 0; x < part->width; x += 2) {
            if (!(scores[y * TILE_SIDE + x] = score_place(turned, y * CODE_SIDE + x))) continue;
            for (int row = MAX(y - 1, 0); row < MIN(y + 2, part->height); row++)
                for (int column = MAX(x - 1, 0); column < MIN(x + 2, part->width); column++) {
                    int16_t *score = &scores[row * TILE_SIDE + column];
                    if (!*score && !(*score = score_place(turned, row * CODE_SIDE + column))) *score = NEARLY;
                    if (*score > 0) rows |= (uint64_t)1 << row;
                }
        }
    return rows;
}

static int is_peak(const searcher *work, int place, int score) {
    for (int plane = 0; plane < 3; plane++)
        for (int near = 0; near < 9; near++)
            if (work->scores[plane][place + (near / 3 - 1) * TILE_SIDE + near % 3 - 1] / 4 > score) return 0;
    return 1;
}

/* A full list gives up its weakest. */
static void add_lead(lead_list *leads, lead item) {
    lead *weakest = leads->items;
    if (leads->count < MOST_LEADS) {
        leads->items[leads->count++] = item;
        return;
    }
    leads->crowded = 1;
    for (lead *other = leads->items; other < leads->items + MOST_LEADS; other++)
        if (other->share < weakest->share) weakest = other;
    if (weakest->share < item.share) *weakest = item;
}

static void add_peaks(const searcher *work, const int16_t *scores, uint64_t rows, const tile *part, float angle,
                      lead_list *leads) {
    for (int y = 1; y < part->height - 1 && (rows >>= 1); y++)
        for (int x = 1; rows & 1 && x < part->width - 1; x++) {
            int entry = scores[y * TILE_SIDE + x];
            if (entry > 0 && is_peak(work, y * TILE_SIDE + x, entry / 4)) {
                float zoom = part->place.zoom, share = (float)(entry / 4) / (float)(work->turned.count * FULL);
                pose at = {((float)(part->left + x) + 0.5f) * zoom, ((float)(part->top + y) + 0.5f) * zoom, angle,
                           part->scale, entry % 4 - 1};
                lead item = {at, share, (share >= part->share ? FOLLOW_STRONG : FOLLOW) * part->share};
                add_lead(leads, item);
            }
        }
}

/* Add each local maximum over place and angle to the leads. */
static void search_tile(searcher *work, const shape_template *shape, const tile *part, lead_list *leads) {
    const point_set *top = points_of(shape, shape->levels - 1);
    float period = 2 * PI / (float)shape->symmetry, span = shape->angles[1] - shape->angles[0];
    float radius = top->radius * part->scale * part->place.points_zoom / part->place.zoom, first, step;
    int wraps = span >= period - 1e-6f, angles;
    uint64_t scored = 0;
    if (wraps) span = period;
    first = wraps ? shape->rest - span / 2 : shape->angles[0];
    angles = MAX(1, (int)ceilf(span * MAX(radius, LEAST_RADIUS) / STEP));
    step = span / (float)angles;
    encode_tile(part, MAX(FAINT * top->contrast, LEAST_FAINT), work->codes);
    for (int index = -1; index <= angles; index++) {
        int16_t *scores = work->scores[(index + 3) % 3];
        uint64_t scored_before = scored;
        memset(scores, 0, sizeof work->scores[0]);
        scored = 0;
        if ((index >= 0 && index < angles) || (wraps && angles > 8)) {
            turn_points(part, first + step * ((float)((index + angles) % angles) + 0.5f), work->codes, &work->turned);
            scored = score_tile(&work->turned, part, scores);
        }
        if (index > 0 && scored_before)
            add_peaks(work, work->scores[(index - 1) % 3], scored_before, part, first + step * ((float)index - 0.5f),
                      leads);
    }
}
