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

/* Put `item` among `count` items that are in order of falling `key`. Beyond `capacity`, the last one drops out. */
#define INSERT_RANKED(items, count, capacity, item, key)                                                               \
    do {                                                                                                               \
        int slot = (count);                                                                                            \
        for (; slot && (items)[slot - 1].key < (item).key; slot--)                                                     \
            if (slot < (capacity)) (items)[slot] = (items)[slot - 1];                                                  \
        if (slot < (capacity)) (items)[slot] = (item);                                                                 \
    } while (0)

static void add_result(results *found, model_detection item) {
    INSERT_RANKED(found->items, found->count, found->capacity, item, score);
    if (found->count < found->capacity) found->count++;
    else found->crowded = 1;
}
