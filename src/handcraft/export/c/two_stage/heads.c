/* ---- The second stage: perceptrons on a rectangle that is cut out along its own sides ---- */

typedef struct {
    int width, height;
    float context; /* added to the rectangle's width and height, as a share of their mean */
} patch_layout;

typedef struct {
    patch_layout layout;
    int units, outputs;
    const layer_weight *weights;
    const float *units_table; /* for each unit: its scale, its bias, and its weight in each output */
    const float *output_biases;
} head;

static const head straightener = STRAIGHTENER, judge = JUDGE;

/* What a patch covers of the image, along one of the rectangle's axes. */
static float extent(const patch_layout *layout, const rectangle *place, int axis) {
    return place->size[axis] + layout->context / 2 * (place->size[0] + place->size[1]);
}

/* The patch's channels, and then the proportions that stretching took away. Returns the end of the values. */
static uint8_t *describe_rectangle(patch *work, const pyramid *octaves, const patch_layout *layout,
                                   const rectangle *place) {
    float across = extent(layout, place, 0) / (float)layout->width,
          down = extent(layout, place, 1) / (float)layout->height;
    float axes[2][2] = {{place->cos * across, -place->sin * across}, {place->sin * down, place->cos * down}};
    float aspect = logf(place->size[0] / place->size[1]);
    uint8_t *out = describe_patch(work, octaves, place->centre, axes, layout->width, layout->height);
    for (int step = 0; step < ASPECT_VALUES; step++)
        *out++ = (uint8_t)cell_value((int32_t)((aspect - aspect_steps[step]) * 128 + 64));
    return out;
}

static void run_head(const head *stage, patch *work, const pyramid *octaves, const rectangle *place, float *outputs) {
    const uint8_t *end = describe_rectangle(work, octaves, &stage->layout, place);
    const float *unit = stage->units_table;
    memcpy(outputs, stage->output_biases, stage->outputs * sizeof *outputs);
    for (int first = 0; first < stage->units; first += BLOCK_UNITS) {
        int32_t sums[BLOCK_UNITS];
        weigh_block(work->values, (int)(end - work->values), stage->weights, first, sums);
        for (int index = 0; index < BLOCK_UNITS; index++, unit += 2 + stage->outputs) {
            float hidden = (float)sums[index] * unit[0] + unit[1];
            for (int output = 0; hidden > 0 && output < stage->outputs; output++)
                outputs[output] += hidden * unit[2 + output];
        }
    }
}

/* Move a rectangle to where the straightener's outputs put it. */
static void correct(rectangle *place, const float *outputs) {
    float change[5], across, down;
    int front = 0;
    for (int index = 0; index < 5; index++)
        change[index] = CLAMP(outputs[index], -LARGEST_CORRECTION, LARGEST_CORRECTION) * correction_units[index];
    across = change[0] * extent(&straightener.layout, place, 0);
    down = change[1] * extent(&straightener.layout, place, 1);
    place->centre[0] += place->cos * across + place->sin * down;
    place->centre[1] += place->cos * down - place->sin * across;
    for (int side = 1; STRAIGHTENS_ANGLES && side < 4; side++)
        if (outputs[FRONT + side] > outputs[FRONT + front]) front = side;
    across = place->size[0] * expf(change[2]);
    down = place->size[1] * expf(change[3]);
    place->size[front % 2] = across;
    place->size[1 - front % 2] = down;
    if (STRAIGHTENS_ANGLES) set_angle(place, place->degrees + change[4] + 90 * (float)front);
}
