/* ---- Describing a patch by its channels' means over 4x4 pixels ---- */

typedef struct {
    union {
        warper cutting;
        struct {
            channel_rows rows;
            cell_row cells[2];
        } pooling;
    } step;
    uint8_t pixels[PLANES * PATCH_PIXELS]; /* [plane][row][column], with the channels' margin */
    uint8_t values[PATCH_VALUES];          /* [row][channel][column] */
} patch;

/* Cut out and describe `width` by `height` pixels about `centre`. `axes` holds the image's steps for one across and
 * for one down. Returns the end of the values. */
static uint8_t *describe_patch(patch *work, const pyramid *octaves, const float *centre, float axes[2][2], int width,
                               int height) {
    int columns = width + 2 * CHANNEL_MARGIN, rows = height + 2 * CHANNEL_MARGIN;
    cell_row *cells = work->step.pooling.cells;
    uint8_t *out = work->values;
    float map[2][3], area = fabsf(axes[0][0] * axes[1][1] - axes[0][1] * axes[1][0]);
    int octave = 0; /* the one that a level of this scale comes from */
    for (; octave < octaves->last && area >= 4; octave++) area /= 4;
    for (int axis = 0; axis < 2; axis++) {
        map[axis][0] = axes[0][axis];
        map[axis][1] = axes[1][axis];
        map[axis][2] = centre[axis] - (axes[0][axis] * (float)columns + axes[1][axis] * (float)rows) / 2;
        for (int index = 0; index < 3; index++) map[axis][index] /= (float)(1 << octave);
    }
    warp_image(&work->step.cutting, &octaves->images[octave], map, columns, rows, 0, work->pixels);
    for (int y = 0; y < rows; y++) {
        int row = completed_row(y);
        for (int plane = 0; plane < PLANES; plane++)
            memcpy(work->step.pooling.rows.pixels[y % PIXEL_ROWS][plane], work->pixels + (plane * rows + y) * columns,
                   columns);
        add_channel_row(&work->step.pooling.rows, y, width / 2, &cells[row & 1]);
        for (int channel = 0; row > 0 && row % 2 && channel < CHANNELS; channel++) {
            const uint8_t *upper = cells[0][channel], *lower = cells[1][channel];
            for (int x = 0; x + 1 < width / 2; x += 2)
                *out++ = (uint8_t)((upper[x] + upper[x + 1] + lower[x] + lower[x + 1] + 2) >> 2);
        }
    }
    return out;
}
