/* ---- Fitting a box to its object, by a linear regression on the channels around it ---- */

static void refine(patch *work, const pyramid *octaves, int shape, float *box) {
    const float *object = refiner_objects + 2 * shape, *limits = refiner_limits + 8 * shape;
    const int16_t *weight = refiner_weights + refiner_starts[shape];
    float width = box[2] - box[0], height = box[3] - box[1], centre[2] = {box[0] + width / 2, box[1] + height / 2};
    float scale, axes[2][2] = {{0, 0}, {0, 0}}, changes[4] = {0, 0, 0, 0};
    const uint8_t *end;
    if (!refiner_windows[2 * shape]) return;
    if (refiner_turning[shape])
        scale = sqrtf((width * width + height * height) / (object[0] * object[0] + object[1] * object[1]));
    else scale = sqrtf(width * height / (object[0] * object[1]));
    axes[0][0] = axes[1][1] = scale;
    end = describe_patch(work, octaves, centre, axes, refiner_windows[2 * shape], refiner_windows[2 * shape + 1]);
    for (const uint8_t *value = work->values; value < end; value++)
        UNROLLED for (int index = 0; index < 4; index++) changes[index] += (float)(*value * *weight++);
    for (int index = 0; index < 4; index++) {
        float change = changes[index] * refiner_units[shape] + refiner_biases[4 * shape + index];
        changes[index] = CLAMP(change, limits[index], limits[index + 4]);
    }
    for (int axis = 0; axis < 2; axis++) {
        float size = scale * object[axis], middle = centre[axis] + changes[axis] * size;
        size *= expf(changes[axis + 2]);
        box[axis] = middle - size / 2;
        box[axis + 2] = middle + size / 2;
    }
}
