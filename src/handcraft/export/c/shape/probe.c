/* ---- Shape matching: templates, poses, and finding the edge that belongs to a point ---- */

#define PI 3.14159265f

typedef struct {
    float x, y, normal_x, normal_y, contrast; /* in pixels of its level from the origin, and grey levels a pixel */
    float share;                              /* of the score */
} point;

typedef struct {
    int first, count;            /* in `shape_points` */
    float radius, arm, contrast; /* the points' farthest reach, that along an axis, and their mean contrast */
} point_set;

typedef struct {
    int first_level, levels, score_level; /* its sets start in `point_sets` with its marks and its blanks */
    int symmetry, round, label;
    float size[2], to_centre[2]; /* the example's, and the way from the origin to its middle */
    float length;                /* of its edges */
    float angles[2], rest;       /* radians: the range, and the one preferred among those that look alike */
    float scales[2];
} shape_template;

static const point shape_points[] = SHAPE_POINTS;
static const point_set point_sets[] = POINT_SETS;
static const shape_template shape_templates[] = SHAPE_TEMPLATES;

enum { BLANKS = -1, MARKS = -2 };

/* A template, as it is sought on one octave. */
typedef struct {
    const shape_template *shape;
    const pyramid *octaves;
    float scales[2], threshold;
    int octave; /* how many levels further up the pyramid a part looks like the example */
} quest;

typedef struct {
    float x, y, angle, scale; /* of the template's origin, in the image; radians anticlockwise as seen */
    int polarity;             /* 1 for the example's contrast, -1 for inverted, 0 for either */
} pose;

/* The image and the points that meet on a level, and the size of a pixel of each. */
typedef struct {
    const model_image *image;
    const point *points;
    int count;
    float arm, zoom, points_zoom;
} stage;

typedef struct {
    float x, y, normal_x, normal_y; /* the point's, in the stage's image */
    float offset;                   /* of the edge, along that normal */
    float contrast;                 /* negative if inverted, and 0 if there is no edge */
    float slant;                    /* the tangent of its angle to the normal */
} edge;

static const point_set *points_of(const shape_template *shape, int level) {
    return &point_sets[shape->first_level + level];
}

static float full_radius(const quest *task) { return points_of(task->shape, 0)->radius; }

static float power_of_two(int exponent) { return exponent < 0 ? 1 / (float)(1 << -exponent) : (float)(1 << exponent); }

static stage with_points(stage place, const point_set *set, int most, int level) {
    place.points = shape_points + set->first;
    place.count = MIN(set->count, most);
    place.arm = set->arm;
    place.points_zoom = power_of_two(level);
    return place;
}

/* On a level of the template, or as near to it as there are both an image and points. The first few points spread. */
static stage stage_at(const quest *task, int level, int most) {
    stage place = {NULL, NULL, 0, 0, 0, 0};
    level = MAX(level, -task->octave);
    place.image = &task->octaves->images[level + task->octave];
    place.zoom = power_of_two(level + task->octave);
    return with_points(place, points_of(task->shape, MAX(level, 0)), most, MAX(level, 0));
}

/* A probe reads four lines, lengthwise along the axis that is nearer to the normal, and a cubic B-spline brings them
 * to the point's own. The edge is a peak of the derivative along the normal, placed by a parabola. */
enum { PROBE_STEPS = 16, SPLINE_UNIT = 1 << 16 };

/* For steps `first` to `last` of the line at `across`: its values, and the derivatives across it. */
static void read_line(const model_image *image, int level, int along, float across, int first, int last,
                      int32_t *values, int32_t *slopes) {
    int side = (int)across - 2, length = level ? image->width : image->height,
        breadth = level ? image->height : image->width;
    float t = across - (float)(int)across, u = 1 - t;
    int32_t w0 = (int32_t)(u * u * u * (SPLINE_UNIT / 6.0f)), w3 = (int32_t)(t * t * t * (SPLINE_UNIT / 6.0f));
    int32_t w2 = (int32_t)((1 + 3 * t * (1 + t * u)) * (SPLINE_UNIT / 6.0f));
    int32_t d0 = (int32_t)(u * u * (-SPLINE_UNIT / 2)), d3 = (int32_t)(t * t * (SPLINE_UNIT / 2));
    int32_t d2 = (int32_t)((1 + t * (2 - 3 * t)) * (SPLINE_UNIT / 2));
    uint8_t gathered[PROBE_STEPS * 4];
    const uint8_t *start = gathered;
    size_t forward = 4, sideways = 1;
    if (image->channels == AS_PLANES && along + first >= 0 && side >= 0 && along + last < length &&
        side + 4 <= breadth) {
        start = level ? pixel_at(image, along + first, side) : pixel_at(image, side, along + first);
        forward = level ? PLANES : image->stride;
        sideways = level ? image->stride : PLANES;
    } else {
        for (int index = 0; index < 4 * (last - first + 1); index++) {
            int step = along + first + index / 4, line = side + index % 4;
            gathered[index] = (uint8_t)(level ? plane_near(image, step, line, 0) : plane_near(image, line, step, 0));
        }
    }
    for (int step = 0; step <= last - first; step++) {
        const uint8_t *pixel = start + step * forward;
        int32_t second = pixel[sideways], a = pixel[0] - second, c = pixel[2 * sideways] - second,
                d = pixel[3 * sideways] - second;
        values[first + step] = second * SPLINE_UNIT + a * w0 + c * w2 + d * w3;
        slopes[first + step] = a * d0 + c * d2 + d * d3;
    }
}

/* The smoothed derivatives at a step. */
static inline float along_line(const int32_t *values) {
    return (float)(values[2] - values[-2] + 2 * (values[1] - values[-1])) * (0.125f / SPLINE_UNIT);
}

static inline float across_line(const int32_t *slopes) {
    return (float)(slopes[-2] + slopes[2] + 4 * (slopes[-1] + slopes[1]) + 6 * slopes[0]) * (0.0625f / SPLINE_UNIT);
}

/* The nearest edge within `reach` wins, unless it is much fainter than the example's or runs another way. */
static void probe(const model_image *image, float expected, int polarity, float reach, edge *found) {
    int level = fabsf(found->normal_x) >= fabsf(found->normal_y);
    float along = (level ? found->x : found->y) + 0.5f, across = (level ? found->y : found->x) + 0.5f;
    float forward = level ? found->normal_x : found->normal_y, sideways = level ? found->normal_y : found->normal_x;
    float middle = 7 + along - (float)(int)along, span = reach / fabsf(forward) + 0.5f, best = 0;
    float rises[PROBE_STEPS], signeds[PROBE_STEPS], sign = (float)polarity;
    int first = MAX((int)(middle - span + 1), 3), last = MIN((int)(middle + span), PROBE_STEPS - 4);
    int32_t values[PROBE_STEPS], slopes[PROBE_STEPS];
    read_line(image, level, (int)along - PROBE_STEPS / 2, across, first - 3, last + 3, values, slopes);
    for (int step = first - 1; step <= last + 1; step++) {
        signeds[step] = along_line(values + step) * forward + across_line(slopes + step) * sideways;
        rises[step] = polarity ? signeds[step] * sign : fabsf(signeds[step]);
    }
    for (int step = first; step <= last; step++) {
        float rise = rises[step], before = rises[step - 1], after = rises[step + 1], offset, aside, merit;
        if (!(rise > FAINTEST && rise >= before && rise > after)) continue;
        offset = ((float)step + (after - before) / (2 * ((rise - before) + (rise - after))) - middle) * forward;
        aside = across_line(slopes + step) * forward - along_line(values + step) * sideways;
        merit = MIN(rise, expected) * (reach - fabsf(offset)) * MAX(rise - fabsf(aside), 0) / rise;
        if (merit <= best) continue;
        best = merit;
        found->offset = offset;
        found->contrast = signeds[step];
        found->slant = aside / signeds[step] * (level ? 1.0f : -1.0f);
    }
}

/* Probe each of a stage's points. */
static void measure(const stage *place, const pose *at, float reach, edge *found) {
    float x = at->x / place->zoom, y = at->y / place->zoom, scale = at->scale * place->points_zoom / place->zoom, cos,
          sin;
    cos_and_sin(at->angle / RADIANS, &cos, &sin);
    for (const point *each = place->points; each < place->points + place->count; each++, found++) {
        found->x = x + (cos * each->x + sin * each->y) * scale;
        found->y = y + (cos * each->y - sin * each->x) * scale;
        found->normal_x = cos * each->normal_x + sin * each->normal_y;
        found->normal_y = cos * each->normal_y - sin * each->normal_x;
        found->offset = found->contrast = found->slant = 0;
        if (found->x > 0 && found->x < (float)place->image->width && found->y > 0 &&
            found->y < (float)place->image->height)
            probe(place->image, each->contrast, at->polarity, reach, found);
    }
}
