/* ---- Turned rectangles. Angles are anticlockwise as seen, so the width runs along (cos, -sin). ---- */

#define RADIANS 0.017453292f

typedef struct {
    float centre[2], size[2], degrees, cos, sin;
} rectangle;

/* By its series, for -90 to 90 degrees. libm's sine brings 4 kB of code for huge angles. */
static float sine(float degrees) {
    float x = degrees * RADIANS, sum = 1;
    for (int term = 13; term > 1; term -= 2) sum = 1 - sum * x * x / (float)(term * (term - 1));
    return x * sum;
}

static float wrapped_degrees(float degrees) { return degrees - 360 * ceilf((degrees - 180) / 360); }

static void cos_and_sin(float degrees, float *cos, float *sin) {
    degrees = wrapped_degrees(degrees);
    *cos = sine(90 - fabsf(degrees));
    *sin = sine(degrees > 90 ? 180 - degrees : degrees < -90 ? -180 - degrees : degrees);
}

static inline void set_angle(rectangle *place, float degrees) {
    place->degrees = wrapped_degrees(degrees);
    cos_and_sin(degrees, &place->cos, &place->sin);
}

/* Add the upright box around the shape within a rectangle: at a roundness of 1 all of it, and at 2 an ellipse. */
static inline void add_rectangle(results *found, const model_image *image, const rectangle *place, float roundness,
                                 float score, int label) {
    model_detection item;
    float box[4];
    for (int axis = 0; axis < 2; axis++) {
        float along = fabsf(place->size[axis] * place->cos) / 2, across = fabsf(place->size[1 - axis] * place->sin) / 2;
        float half = power(power(along, roundness) + power(across, roundness), 1 / roundness);
        box[axis] = place->centre[axis] - half;
        box[axis + 2] = place->centre[axis] + half;
    }
    if (!clip_box(box, image)) return;
    item = upright_detection(box, score, label);
    if (MODEL_TURNS) {
        item.centre_x = place->centre[0];
        item.centre_y = place->centre[1];
        item.width = place->size[0];
        item.height = place->size[1];
        item.angle = place->degrees;
    }
    add_result(found, item);
}
