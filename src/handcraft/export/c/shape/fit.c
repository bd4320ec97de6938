/* ---- Least squares: moving a pose until its points lie on their edges, with Tukey's weights against clutter ---- */

enum { TURNS = 1, GROWS = 2 }; /* what a fit may change beside the place */

typedef struct {
    float rows[4][5]; /* the normal equations' upper triangle, and their right side */
    float change[4];  /* the solution: x, y, and the turn and growth at the end of the arm */
    float spread;     /* the mean residual */
    float home;       /* the share of points that lie on edges */
} equations;

/* Weighted by the residuals of the last solution. `frame` holds the pose's x, y and arm in the stage's image. */
static void accumulate(const edge *found, int count, const float *frame, float width, equations *system) {
    float sums[4][5] = {{0}}, spread = 0, home = 0, per_arm = 1 / frame[2], per_width = 1 / (width * width);
    for (const edge *each = found; each < found + count; each++) {
        float x = (each->x - frame[0]) * per_arm, y = (each->y - frame[1]) * per_arm, nx = each->normal_x,
              ny = each->normal_y;
        float terms[5] = {nx, ny, nx * y - ny * x, nx * x + ny * y, each->offset};
        float residual = each->offset, aligned = 1 - 2 * each->slant * each->slant, near, weight;
        if (each->contrast == 0 || aligned <= 0) continue;
        UNROLLED for (int index = 0; index < 4; index++) residual -= terms[index] * system->change[index];
        near = 1 - residual * residual * (1 / (HOME * HOME));
        if (near > 0) home += aligned * near;
        near = 1 - residual * residual * per_width;
        if (near <= 0) continue;
        weight = aligned * near * near * sqrtf(fabsf(each->contrast));
        spread += weight * fabsf(residual);
        UNROLLED for (int row = 0; row < 4; row++) UNROLLED for (int column = row; column < 5; column++)
            sums[row][column] += weight * terms[row] * terms[column];
    }
    memcpy(system->rows, sums, sizeof sums);
    system->spread = spread / (sums[0][0] + sums[1][1] + 1e-9f);
    system->home = home / (float)count;
}

static void solve(equations *system, int freedom) {
    float (*rows)[5] = system->rows, damping = DAMPING * (rows[0][0] + rows[1][1]) + 1e-6f;
    int is_free[4] = {1, 1, freedom & TURNS, freedom & GROWS};
    for (int row = 0; row < 4; row++) rows[row][row] += is_free[row] ? damping : FIXED;
    for (int pivot = 0; pivot < 3; pivot++)
        for (int row = pivot + 1; row < 4; row++)
            for (int column = row; column < 5; column++)
                rows[row][column] -= rows[pivot][row] / rows[pivot][pivot] * rows[pivot][column];
    for (int row = 3; row >= 0; row--) {
        float value = rows[row][4];
        for (int column = row + 1; column < 4; column++) value -= rows[row][column] * system->change[column];
        system->change[row] = is_free[row] ? value / rows[row][row] : 0;
    }
}

/* A round for each of `reaches`, which end with 0. Returns the share of points that came home, and stops below `least`.
 */
static float fit(const stage *place, pose *at, int freedom, const float *reaches, float least, edge *found) {
    equations system = {{{0}}, {0}, 0, 0};
    do {
        float width = WIDEST * *reaches, arm = place->arm * at->scale * place->points_zoom / place->zoom;
        float frame[3] = {at->x / place->zoom, at->y / place->zoom, arm};
        measure(place, at, *reaches, found);
        memset(system.change, 0, sizeof system.change);
        for (int round = 0; round < SOLVES; round++) {
            accumulate(found, place->count, frame, width, &system);
            solve(&system, freedom);
            width = CLAMP(SPREADS * system.spread, width / 2, width);
            width = MAX(width, NARROWEST);
        }
        at->x += system.change[0] * place->zoom;
        at->y += system.change[1] * place->zoom;
        at->angle += system.change[2] / arm;
        at->scale *= 1 + CLAMP(system.change[3] / arm, -MOST_GROWTH, MOST_GROWTH);
    } while (system.home >= least && *++reaches > 0);
    return system.home;
}
