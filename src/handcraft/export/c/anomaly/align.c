/* ---- Finding a part's pose: by its edges if it has a template, or else by its coarse look, with Lucas and Kanade ----
 */

typedef struct {
    float centre[2], degrees; /* of the window, in the resized image */
    float likeness;
} window_pose;

typedef struct {
    int level, width, height;
    float radius, units[4];
    const int16_t *probes; /* for each pixel: its weight in the likeness, and in the steps across, down and round */
} look;

typedef struct {
    pyramid octaves;
    warper cutting;
    uint8_t pixels[LOOK_PIXELS * PLANES];
} aligner;

typedef char aligner_fits[sizeof(aligner) + ALIGNMENT <= ALIGNER_BYTES ? 1 : -1];

static const look looks[2] = LOOKS; /* coarse and fine */

/* From a window of that size to the image halved `level` times. */
static void window_map(const window_pose *at, int level, int width, int height, float map[2][3]) {
    cos_and_sin(at->degrees, &map[0][0], &map[0][1]);
    map[1][0] = -map[0][1];
    map[1][1] = map[0][0];
    for (int axis = 0; axis < 2; axis++)
        map[axis][2] = at->centre[axis] / (float)(1 << level) -
                       (map[axis][0] * (float)width + map[axis][1] * (float)height) / 2;
}

/* Set a pose's likeness to the look, whatever its brightness and contrast, and then move it by one step if asked to. */
static void compare(aligner *work, const look *usual, window_pose *at, int moves) {
    int count = usual->width * usual->height;
    float map[2][3], found[4] = {0, 0, 0, 0}, mean = 0, squares = 0;
    window_map(at, usual->level, usual->width, usual->height, map);
    warp_image(&work->cutting, &work->octaves.images[usual->level], map, usual->width, usual->height, 0, work->pixels);
    for (int index = 0; index < count; index++) mean += work->pixels[index];
    mean /= (float)count;
    for (int index = 0; index < count; index++) {
        float value = work->pixels[index] - mean;
        squares += value * value;
        UNROLLED for (int probe = 0; probe < 4; probe++) found[probe] += value * usual->probes[4 * index + probe];
    }
    for (int probe = 0; probe < 4; probe++) found[probe] *= usual->units[probe] / (sqrtf(squares) + 1e-6f);
    at->likeness = found[0];
    if (!moves) return;
    for (int probe = 1; probe < 4; probe++) found[probe] = CLAMP(found[probe] / MAX(found[0], 0.5f), -1.5f, 1.5f);
    for (int axis = 0; axis < 2; axis++)
        at->centre[axis] -= (map[axis][0] * found[1] + map[axis][1] * found[2]) * (float)(1 << usual->level);
    at->degrees -= found[3] / usual->radius / RADIANS;
}

/* Put a pose among the `count` likest, of which at most `most` are kept. Returns their new number. */
static int rank_pose(window_pose *poses, int count, int most, window_pose item) {
    INSERT_RANKED(poses, count, most, item, likeness);
    return MIN(count + 1, most);
}

static int refine_poses(aligner *work, const look *usual, window_pose *poses, int count, int rounds, int most) {
    int kept = 0;
    for (int index = 0; index < count; index++) {
        for (int round = 0; round <= rounds; round++) compare(work, usual, &poses[index], round < rounds);
        kept = rank_pose(poses, kept, most, poses[index]);
    }
    return kept;
}

static float rim_median(const model_image *image) {
    int32_t counts[256] = {0}, total = 2 * (image->width + image->height), below = 0;
    float median = 0;
    for (int end = 0; end < 2; end++) {
        for (int x = 0; x < image->width; x++) counts[plane_near(image, x, end * image->height, 0)]++;
        for (int y = 0; y < image->height; y++) counts[plane_near(image, end * image->width, y, 0)]++;
    }
    for (int grey = 0; grey < 256; below += counts[grey++])
        for (int rank = total / 2 - 1; rank <= total / 2; rank++)
            if (below <= rank && rank < below + counts[grey]) median += (float)grey / 2;
    return median;
}

/* The centroid of what differs much from the image's rim. */
static void find_middle(const model_image *image, float *middle) {
    float ground = rim_median(image), sum = 1e-6f, squares = 0, total = 0;
    middle[0] = middle[1] = 0;
    for (int pass = 0; pass < 2; pass++)
        for (int y = 0; y < image->height; y++)
            for (int x = 0; x < image->width; x++) {
                float contrast = fabsf((float)plane_near(image, x, y, 0) - ground), weight;
                if (!pass) {
                    sum += contrast, squares += contrast * contrast;
                    continue;
                }
                weight = CLAMP(contrast / (squares / sum + 1e-6f) - 0.5f, 0, 0.3f) + 1e-9f;
                total += weight, middle[0] += weight * ((float)x + 0.5f), middle[1] += weight * ((float)y + 0.5f);
            }
    middle[0] /= total;
    middle[1] /= total;
}

/* Try the look at each angle around that middle, and give the best few peaks. */
static int try_angles(aligner *work, window_pose home, window_pose *poses) {
    window_pose tried[TRIED_ANGLES];
    float middle[2], cos, sin;
    int count = 0;
    find_middle(&work->octaves.images[looks[0].level], middle);
    for (int index = 0; index < TRIED_ANGLES; index++) {
        tried[index].degrees = home.degrees + ANGLE_STEP * (float)index;
        cos_and_sin(tried[index].degrees, &cos, &sin);
        tried[index].centre[0] = middle[0] * (float)(1 << looks[0].level) -
                                 (cos * look_offset[0] + sin * look_offset[1]);
        tried[index].centre[1] = middle[1] * (float)(1 << looks[0].level) -
                                 (cos * look_offset[1] - sin * look_offset[0]);
        compare(work, &looks[0], &tried[index], 0);
    }
    for (int index = 0; index < TRIED_ANGLES; index++)
        if (tried[index].likeness >=
            MAX(tried[(index + 1) % TRIED_ANGLES].likeness, tried[(index + TRIED_ANGLES - 1) % TRIED_ANGLES].likeness))
            count = rank_pose(poses, count, FOLLOWED, tried[index]);
    return count;
}

static window_pose find_pose(aligner *work, const model_image *image, uint8_t *spare, uint8_t *end) {
    static const window_pose home = HOME_POSE;
    window_pose poses[FOLLOWED + 1];
    int count = 0;
    build_pyramid(&work->octaves, image, &spare);
#if HAS_TEMPLATE
    {
        static const model_options options = {SURE_MATCH, 0, 0};
        claim_list claims = match(&work->octaves, &options, spare, end);
        for (const claim *item = claims.items; item < claims.items + claims.count; item++) {
            rectangle place = rectangle_of(item);
            window_pose found = {{place.centre[0], place.centre[1]}, place.degrees, item->judged.score};
            count = rank_pose(poses, count, 1, found);
        }
        if (count) return poses[0];
    }
#endif
    (void)end;
    if (looks[0].level > work->octaves.last) return home;
    if (STANDS_OUT) count = try_angles(work, home, poses);
    if (!count || TRIED_ANGLES == 1) poses[count++] = home;
    count = refine_poses(work, &looks[0], poses, count, 5, 2);
    refine_poses(work, &looks[1], poses, count, 3, 1);
    return poses[0];
}
