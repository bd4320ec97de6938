/* ---- Fitting a box to its object, by a linear regression on the channels around it ---- */

typedef struct {
    channel_rows rows;
    int8_t cells[2][CHANNEL_COLUMNS][CHANNELS];
} refiner;

static tap warp_tap(int place, float step, float start, int size) {
    float position = ((float)place + 0.5f) * step + (start - 0.5f);
    int32_t fixed = (int32_t)(CLAMP(position, 0.0f, (float)(size - 1)) * 256);
    tap found = {(uint16_t)(fixed >> 8), (uint16_t)(fixed & 255)};
    return found;
}

/* Add the last two rows of cells, pooled 2x2, to the four predictions. */
static const float *predict(const refiner *work, int columns, int channels, const float *weight, float *changes) {
    for (int x = 0; x + 1 < columns; x += 2)
        for (int channel = 0; channel < channels; channel++) {
            int sum = 2;
            for (int cell = 0; cell < 4; cell++) sum += work->cells[cell / 2][x + cell % 2][channel];
            for (int index = 0; index < 4; index++) changes[index] += (float)(sum >> 2) * *weight++;
        }
    return weight;
}

static void refine(refiner *work, const pyramid *octaves, int shape, double *box) {
    const double *object = refiner_objects + 2 * shape;
    const float *weight = refiner_weights + refiner_starts[shape], *limits = refiner_limits + 8 * shape;
    int window[2] = {refiner_windows[2 * shape], refiner_windows[2 * shape + 1]}, columns = window[0] / 2, octave;
    double width = box[2] - box[0], height = box[3] - box[1], scale;
    float changes[4], start[2], step;
    if (!columns) return;
    scale = sqrt(refiner_turning[shape] ? (width * width + height * height) / (object[0] * object[0] + object[1] * object[1])
                                        : width * height / (object[0] * object[1]));
    octave = octave_at(octaves, scale);
    step = (float)(scale / (1 << octave));
    for (int axis = 0; axis < 2; axis++) {
        double corner = (box[axis] + box[axis + 2]) / 2 - scale * (window[axis] / 2.0 + CHANNEL_MARGIN);
        start[axis] = (float)(corner / (1 << octave));
    }
    memcpy(changes, refiner_biases + 4 * shape, sizeof changes);
    for (int y = 0; y < window[1] / 2 * 2 + 2 * CHANNEL_MARGIN; y++) {
        const model_image *image = &octaves->images[octave][0];
        tap down = warp_tap(y, step, start[1], image->height);
        int row;
        for (int x = 0; x < 2 * columns + 2 * CHANNEL_MARGIN; x++) {
            tap across = warp_tap(x, step, start[0], image->width);
            for (int plane = 0; plane < PLANES; plane++)
                work->rows.pixels[y % PIXEL_ROWS][plane][x] = blend(octaves, octave, plane, across, down);
        }
        row = add_channel_row(&work->rows, y, columns);
        for (int x = 0; row >= 0 && x < columns; x++) normalise_cell(&work->rows, row, x, work->cells[row % 2][x]);
        if (row % 2 == 1) weight = predict(work, columns, refiner_channels[shape], weight, changes);
    }
    for (int axis = 0; axis < 2; axis++) {
        double size = scale * object[axis];
        double centre = (box[axis] + box[axis + 2]) / 2 + CLAMP(changes[axis], limits[axis], limits[axis + 4]) * size;
        size *= exp(CLAMP(changes[axis + 2], limits[axis + 2], limits[axis + 6]));
        box[axis] = centre - size / 2;
        box[axis + 2] = centre + size / 2;
    }
}
