/* ---- Scanning each level in strips, then voting, scoring and suppression. A shape is one template. ---- */

typedef struct {
    union {
        scanner scan;
#if REFINED
        refiner refining;
#endif
    } shared;
    pyramid octaves;
    strip part;
    double scales[LEVELS][2]; /* image pixels to one of a level's own */
    int spans[SHAPES][2];     /* each shape's first and last level */
    hit_list hits;
} workspace;

typedef char workspace_fits[sizeof(workspace) + 2 * ALIGNMENT <= WORKSPACE_BYTES && sizeof(hit) == HIT_BYTES ? 1 : -1];

/* Choose each shape's levels, and return the scale of level 0. */
static double plan_levels(workspace *work, const model_image *image, const model_options *options) {
    double ranges[SHAPES][2], first = HUGE_VAL, growth = 1;
    if (IMAGE_SIDE > 0) growth = MAX(1, sqrt((double)image->width * image->height) / MAX(IMAGE_SIDE, 1));
    for (int shape = 0; shape < SHAPES; shape++) {
        const double *object = objects + 2 * shape;
        double low = scale_ranges[2 * shape], high = scale_ranges[2 * shape + 1] * growth;
        if (options->min_size > 0) low = MAX(options->min_size / MIN(object[0], object[1]), MIN_SCALE);
        if (low > high) high = HUGE_VAL;
        if (options->max_size > 0) high = options->max_size / MAX(object[0], object[1]);
        if (options->min_size == 0 && low > high) low = MAX(high, MIN_SCALE);
        high = MIN(high, image->width / (object[0] * (1 - OVERHANG)));
        ranges[shape][0] = low;
        ranges[shape][1] = MIN(high, image->height / (object[1] * (1 - OVERHANG)));
        first = MIN(first, low);
    }
    for (int shape = 0; shape < SHAPES; shape++)
        for (int end = 0; end < 2; end++) {
            int scanned = ranges[shape][0] <= ranges[shape][1];
            work->spans[shape][end] = scanned ? (int)rint(log(ranges[shape][end] / first) / log(SCALE_RATIO)) : -1;
        }
    return first;
}

static int scans(const workspace *work, int shape, int level) {
    return work->spans[shape][0] <= level && level <= work->spans[shape][1];
}

/* Judge the windows whose last row of cells is the newest, in the strip that starts at cell `left`. */
static void judge_row(workspace *work, int level, int left, int columns, int rows) {
    for (int shape = 0; shape < SHAPES; shape++) {
        int y = rows - windows[2 * shape + 1];
        if (y < 0 || !scans(work, shape, level)) continue;
        for (int x = 0; x < STRIP && x + windows[2 * shape] <= columns; x++) {
            float margin = window_margin(&work->shared.scan, shape, x, y);
            hit item = {margin, (int16_t)(left + x), (int16_t)y, (uint16_t)level, (uint16_t)shape};
            if (margin >= 0) add_hit(&work->hits, item);
        }
    }
}

static void scan_level(workspace *work, int level, double scale) {
    strip *part = &work->part;
    int octave = octave_at(&work->octaves, scale * (1 + 7e-10)), columns, rows;
    const model_image *source = &work->octaves.images[octave][0];
    part->source = &work->octaves;
    part->octave = octave;
    part->width = MAX(1, (int)rint((source->width << octave) / scale));
    part->height = MAX(1, (int)rint((source->height << octave) / scale));
    work->scales[level][0] = (double)(source->width << octave) / part->width;
    work->scales[level][1] = (double)(source->height << octave) / part->height;
    columns = (part->width + 2 * PAD_X) / CELL;
    rows = (part->height + 2 * PAD_Y) / CELL;
    for (int left = 0; left + NARROWEST <= columns; left += STRIP) {
        int count = MIN(STRIP_CELLS, columns - left);
        place_strip(part, left * CELL - PAD_X - MARGIN, -PAD_Y - MARGIN, count * CELL + 2 * MARGIN);
        for (int y = 0; y < rows * CELL + 2 * MARGIN; y++) {
            int covered = y + 1 - 2 * MARGIN;
            add_row(&work->shared.scan, part, y, count);
            if (covered > 0 && covered % CELL == 0) judge_row(work, level, left, count, covered / CELL);
        }
    }
}

static void hit_box(const workspace *work, const hit *item, double *box) {
    for (int side = 0; side < 4; side++) {
        int corner = side % 2 ? item->y * CELL - PAD_Y : item->x * CELL - PAD_X;
        box[side] = (corner + object_boxes[4 * item->shape + side]) * work->scales[item->level][side % 2];
    }
}

static model_detection as_detection(const double *box, double score, int label) {
    model_detection made = {(float)box[0], (float)box[1], (float)box[2], (float)box[3], (float)score, label};
    return made;
}

static int rivals(const model_detection *a, const model_detection *b, float overlap) {
    float width = MIN(a->x2, b->x2) - MAX(a->x1, b->x1), height = MIN(a->y2, b->y2) - MAX(a->y1, b->y1);
    float first = (a->x2 - a->x1) * (a->y2 - a->y1), second = (b->x2 - b->x1) * (b->y2 - b->y1);
    float shared = MAX(width, 0) * MAX(height, 0), either = first + second - shared;
    if (a->label != b->label) return shared > either * (float)SAME_OBJECT;
    return shared > either * overlap || shared > MIN(first, second) * (float)CONTAINED;
}

static double iou(const double *a, const double *b) {
    double shared = (MIN(a[2], b[2]) - MAX(a[0], b[0])) * (MIN(a[3], b[3]) - MAX(a[1], b[1]));
    return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared);
}

/* Use up a hit and those that it suppresses. The close ones vote for `box`; the result is its score. */
static double count_votes(workspace *work, size_t first, double *box) {
    int shape = work->hits.items[first].shape;
    double leader[4], mass = 0, odds;
    model_detection kept;
    hit_box(work, &work->hits.items[first], leader);
    kept = as_detection(leader, 0, 0);
    memset(box, 0, sizeof leader);
    for (size_t index = first; index < work->hits.count; index++) {
        hit *item = &work->hits.items[index];
        double own[4];
        model_detection other;
        if (item->shape != shape || item->margin < 0) continue;
        hit_box(work, item, own);
        other = as_detection(own, 0, 0);
        if (index != first && !rivals(&kept, &other, overlaps[shape])) continue;
        if (iou(own, leader) >= NEIGHBOURS) {
            double votes = pow(item->margin + LEAST_MARGIN, VOTE_NORM);
            mass += votes;
            for (int side = 0; side < 4; side++) box[side] += votes * own[side];
        }
        item->margin = -1;
    }
    for (int side = 0; side < 4; side++) box[side] /= mass;
    odds = (log(mass) / VOTE_NORM - calibrations[2 * shape]) * calibrations[2 * shape + 1];
    return 0.5 + 0.5 * odds / sqrt(odds * odds + 4);
}

/* Put a box among the `count` found so far, in order of score. */
static void insert(model_detection *found, int count, int capacity, model_detection item) {
    for (; count && found[count - 1].score < item.score; count--)
        if (count < capacity) found[count] = found[count - 1];
    if (count < capacity) found[count] = item;
}

static int suppress(model_detection *found, int count) {
    int kept = 0;
    for (int index = 0; index < count; index++) {
        int other = 0;
        while (other < kept && !rivals(&found[other], &found[index], (float)OVERLAP)) other++;
        if (other == kept) found[kept++] = found[index];
    }
    return kept;
}

int model_detect(const model_image *given, const model_options *options, void *buffer, size_t work_size,
                 model_detection *found, int capacity, int *crowded) {
    static const model_options defaults = {MODEL_THRESHOLD, 0, 0};
    model_image image;
    uint8_t *spare = buffer;
    workspace *work;
    double first;
    int count = 0, error = check_image(given, buffer, work_size, &image);
    if (error) return error;
    if (!options) options = &defaults;
    if (!found || capacity < 1 || !(options->threshold >= 0 && options->threshold <= 1) ||
        !(options->min_size >= 0 && (options->max_size == 0 || options->max_size >= MAX(options->min_size, 1))))
        return MODEL_BAD_ARGUMENT;

    work = take(&spare, sizeof *work);
    build_pyramid(&work->octaves, &image, &spare);
    work->hits.items = take(&spare, 0);
    work->hits.capacity = (work_size - (size_t)(spare - (uint8_t *)buffer)) / sizeof(hit);
    work->hits.count = 0;
    work->hits.crowded = 0;
    first = plan_levels(work, &image, options);
    for (int level = 0; level < LEVELS; level++) {
        int wanted = 0;
        for (int shape = 0; shape < SHAPES; shape++) wanted |= scans(work, shape, level);
        if (wanted) scan_level(work, level, first * pow(SCALE_RATIO, level));
    }

    sort_best_first(&work->hits);
    for (size_t index = 0; index < work->hits.count; index++) {
        int shape = work->hits.items[index].shape;
        double box[4], score;
        if (work->hits.items[index].margin < 0) continue;
        score = count_votes(work, index, box);
        if (score < options->threshold) continue;
#if REFINED
        refine(&work->shared.refining, &work->octaves, shape, box);
#endif
        for (int side = 0; side < 4; side++) box[side] = CLAMP(box[side], 0, side % 2 ? image.height : image.width);
        if (box[2] <= box[0] || box[3] <= box[1]) continue;
        insert(found, count, capacity, as_detection(box, score, shape_labels[shape]));
        if (count < capacity) count++;
        else work->hits.crowded = 1;
    }
    if (crowded) *crowded = work->hits.crowded;
    return suppress(found, count);
}
