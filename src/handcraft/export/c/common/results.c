/* ---- The caller's list of detections ---- */

typedef struct {
    model_detection *items; /* best first */
    int count, capacity, crowded;
} results;

static inline model_detection upright_detection(const float *box, float score, int label) {
    model_detection made = {box[0], box[1], box[2], box[3], score, label, 0, 0, 0, 0, 0};
    made.centre_x = (box[0] + box[2]) / 2;
    made.centre_y = (box[1] + box[3]) / 2;
    made.width = box[2] - box[0];
    made.height = box[3] - box[1];
    return made;
}

/* Of a base that is not negative. It saves the code of powf. */
static inline float power(float base, float exponent) { return base > 0 ? expf(logf(base) * exponent) : 0; }

/* Cut a box to the image, and say whether any of it is left. */
static inline int clip_box(float *box, const model_image *image) {
    for (int side = 0; side < 4; side++)
        box[side] = CLAMP(box[side], 0, (float)(side % 2 ? image->height : image->width));
    return box[2] > box[0] && box[3] > box[1];
}

static void add_result(results *found, model_detection item) {
    int place = found->count;
    for (; place && found->items[place - 1].score < item.score; place--)
        if (place < found->capacity) found->items[place] = found->items[place - 1];
    if (place < found->capacity) found->items[place] = item;
    if (found->count < found->capacity) found->count++;
    else found->crowded = 1;
}
