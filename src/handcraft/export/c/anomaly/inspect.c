/* ---- An anomaly detector's entry: the view that is judged, its map, and boxes around the flaws ---- */

typedef struct {
    model_image image;
    float map[2][3]; /* from its pixels to the resized image's */
    int resized_size[2];
    float scales[2]; /* from those to the region's */
} view;

static int whole_places(double length) { return MAX((int)rint(length / PLACE) * PLACE, 2 * PLACE); }

#if HAS_MARGINS
/* Add the roughness and the light of a band across a line scan to `sums`. */
static void add_band(const model_image *image, int band, int64_t *sums) {
    int tall = image->height > image->width;
    for (int across = 0; across < MIN(image->width, image->height); across += 4)
        for (int along = band * PLACE; along < (band + 1) * PLACE; along++) {
            int x = tall ? across : along, y = tall ? along : across, own = plane_near(image, x, y, 0),
                next = plane_near(image, x + 2 * tall, y + 2 * !tall, 0);
            sums[0] += MAX(own, next) - MIN(own, next);
            sums[1] += own;
        }
}

/* Cut off the ends that are under half as rough as the middle, for their brightness. */
static void cut_margins(view *seen) {
    model_image whole = seen->image;
    int tall = whole.height > whole.width, count = MAX(whole.width, whole.height) / PLACE, ends[2] = {0, 0}, length;
    int64_t usual[2] = {0, 0};
    for (int band = count / 4; band < count - count / 4; band++) add_band(&whole, band, usual);
    for (int at = 0; at < 2; at++) usual[at] /= count - count / 4 * 2;
    for (int end = 0; end < 2; end++) {
        for (; ends[end] < count; ends[end]++) {
            int64_t own[2] = {0, 0};
            add_band(&whole, end ? count - 1 - ends[end] : ends[end], own);
            if (4 * own[0] * usual[1] >= usual[0] * MAX(2 * own[1], usual[1])) break;
        }
        if (ends[end]) ends[end] += SELVEDGE;
    }
    if ((length = count - ends[0] - ends[1]) < MAX(count / LEAST_CLOTH, 2)) return;
    seen->map[tall][2] = (float)(ends[0] * PLACE);
    seen->image = tall ? cropped(whole, 0, ends[0] * PLACE, whole.width, length * PLACE)
                       : cropped(whole, ends[0] * PLACE, 0, length * PLACE, whole.height);
}
#endif

/* The region at the working size, and with its part aligned. */
static view frame(const model_image *image, uint8_t **spare, uint8_t *end) {
    view made = {*image, {{1, 0, 0}, {0, 1, 0}}, {VIEW_WIDTH, VIEW_HEIGHT}, {0, 0}};
    uint8_t *window = take(spare, (size_t)WINDOW_WIDTH * WINDOW_HEIGHT * PLANES), *rest = *spare;
    if (!STRETCHES) {
        double most = sqrt(MOST_VIEW_PIXELS / ((double)image->width * image->height)),
               scale = MIN(VIEW_SCALE, MAX(most, 1));
        made.resized_size[0] = whole_places(image->width * scale);
        made.resized_size[1] = whole_places(image->height * scale);
    }
    made.scales[0] = (float)image->width / (float)made.resized_size[0];
    made.scales[1] = (float)image->height / (float)made.resized_size[1];
    if (image->width != made.resized_size[0] || image->height != made.resized_size[1])
        made.image = smooth_resize(image, made.resized_size[0], made.resized_size[1], 0, &rest);
#if HAS_MARGINS
    cut_margins(&made);
#endif
#if WINDOW_WIDTH
    {
        aligner *work = take(&rest, sizeof *work);
        window_pose at = find_pose(work, &made.image, rest, end);
        window_map(&at, 0, WINDOW_WIDTH, WINDOW_HEIGHT, made.map);
        warp_image(&work->cutting, &made.image, made.map, WINDOW_WIDTH, WINDOW_HEIGHT, 1, window);
        made.image = packed_image(window, WINDOW_WIDTH, WINDOW_HEIGHT, AS_PLANES);
    }
#else
    (void)window, (void)end;
    *spare = rest;
#endif
    return made;
}

static float in_resized(const view *seen, int axis, int x, int y) {
    return seen->map[axis][0] * (float)x + seen->map[axis][1] * (float)y + seen->map[axis][2];
}

/* A board that fills the frame may shift a little out of it. Any other part that does is missing a piece. */
static void mark_seen(const view *seen, const spot_map *map) {
    int count = map->rows * map->columns, seen_count = 0;
    for (int at = 0; at < count; at++) {
        map->spots[at].is_seen = 1;
        for (int near = 0; MAY_SHIFT_OUT && near < 18; near++) {
            int axis = near / 9, index = neighbour(map, at, near % 9);
            float place = in_resized(seen, axis, index % map->columns * PLACE + PLACE / 2,
                                     index / map->columns * PLACE + PLACE / 2);
            if (place < 2.5f || place > (float)seen->resized_size[axis] - 2.5f) map->spots[at].is_seen = 0;
        }
        seen_count += map->spots[at].is_seen;
    }
    for (int at = 0; (float)seen_count <= LEAST_SEEN * (float)count && at < count; at++) map->spots[at].is_seen = 1;
}

/* The mean grey of a quarter of the pixels, as far as it counts as a change of light. */
static int mean_light(const model_image *image) {
    int64_t sum = 0, count = 0;
    for (int y = 0; y < image->height; y += 2)
        for (int x = 0; x < image->width; x += 2, count++) sum += plane_near(image, x, y, 0);
    return (int)CLAMP(sum / count, LEAST_LIGHT, MOST_LIGHT);
}

static float score_of(float level) { return 0.5f + 0.5f * level / (fabsf(level) + SOFTNESS); }

/* Use up the patch of places around a peak, and give its box in places: left, top, right and bottom. A strong flaw
 * raises its surroundings too, so the box holds only the places that reach `high`. */
static void fill_patch(const spot_map *map, float *levels, int32_t *queue, int peak, float low, float high, int *box) {
    int count = 0;
    box[0] = box[2] = peak % map->columns;
    box[1] = box[3] = peak / map->columns;
    levels[queue[count++] = peak] = -HUGE_VALF;
    while (count) {
        int at = queue[--count];
        for (int near = 0; near < 9; near++) {
            int next = neighbour(map, at, near), x = next % map->columns, y = next / map->columns;
            if (!(levels[next] >= low)) continue;
            if (levels[next] >= high)
                box[0] = MIN(box[0], x), box[1] = MIN(box[1], y), box[2] = MAX(box[2], x), box[3] = MAX(box[3], y);
            levels[queue[count++] = next] = -HUGE_VALF;
        }
    }
}

static void find_flaws(const view *seen, const model_image *image, const spot_map *map, float *levels, int32_t *queue,
                       results *found) {
    int count = map->rows * map->columns;
    float lowest = HUGE_VALF;
    for (int at = 0; at < count; at++) lowest = MIN(lowest, levels[at]);
    for (int flaw = 0; flaw < MIN(found->capacity, MOST_BOXES); flaw++) {
        int peak = 0, places[4];
        float box[4] = {HUGE_VALF, HUGE_VALF, -HUGE_VALF, -HUGE_VALF}, level;
        for (int at = 1; at < count; at++) peak = levels[at] > levels[peak] ? at : peak;
        if (!((level = levels[peak]) >= LEAST_LEVEL)) return;
        fill_patch(map, levels, queue, peak, LEAST_LEVEL - FRINGE,
                   0.35f * level + 0.65f * (MAX(LEAST_LEVEL, lowest) - FRINGE), places);
        for (int index = 0; index < 8; index++) {
            int axis = index % 2, x = index & 2 ? places[2] + 1 : places[0], y = index & 4 ? places[3] + 1 : places[1];
            float place = in_resized(seen, axis, x * PLACE, y * PLACE) * seen->scales[axis] + (float)region[axis];
            box[axis] = MIN(box[axis], place);
            box[axis + 2] = MAX(box[axis + 2], place);
        }
        clip_box(box, image);
        add_result(found, upright_detection(box, score_of(level), 0));
    }
}

int model_inspect(const model_image *given, void *work, size_t work_size, float *score, model_detection *found,
                  int capacity) {
    results list = {found, 0, capacity, 0};
    model_image image, octave;
    cell_grid grids[BANK_COUNT + 1];
    uint8_t *spare = work;
    spot_map map;
    view seen;
    float *levels;
    int light, error = score && capacity >= 0 && (found || !capacity) ? check_image(given, work, work_size, &image)
                                                                      : MODEL_BAD_ARGUMENT;
    if (error) return error;
    if (region[0] + region[2] > image.width || region[1] + region[3] > image.height) return MODEL_IMAGE_TOO_SMALL;
    octave = region[2] ? cropped(image, region[0], region[1], region[2], region[3]) : image;
    seen = frame(&octave, &spare, spare + work_size);
    octave = seen.image;
    light = mean_light(&octave);
    for (int index = 0; index <= BANK_COUNT; index++) {
        if (index) octave = smooth_resize(&octave, MAX(octave.width / 2, 1), MAX(octave.height / 2, 1), 1, &spare);
        grids[index] = describe_octave(&octave, light, &spare);
    }
    map.rows = seen.image.height / PLACE;
    map.columns = seen.image.width / PLACE;
    map.spots = take(&spare, (size_t)map.rows * map.columns * sizeof(spot));
    mark_seen(&seen, &map);
    judge_spots(grids, &map, spare);
    levels = (float *)(void *)grids[0].values; /* the cells have served */
    *score = score_of(mix_signs(&map, levels));
    find_flaws(&seen, &image, &map, levels, (int32_t *)(void *)grids[1].values, &list);
    return list.count;
}
