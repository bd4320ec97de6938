/* ---- Boosted trees of depth 3 on the channels.
 *
 * A node compares two cells, whose `places` are offsets from the window's corner, worked out at export. A row of
 * windows goes through the trees a batch at a time, and those that fall behind leave the list. ---- */

enum { LEAVES = NODES + 1 };

/* With vectors, it is cheaper to try all nodes on all windows until few are left. */
#if defined(__AVX2__) || (defined(__aarch64__) && defined(__ARM_NEON))
#define DENSE(live, count) ((live) > (count) / 10 + 1)
#elif HAS_PAIRS
#define DENSE(live, count) (2 * (live) > (count))
#else
#define DENSE(live, count) 0
#endif

typedef struct {
    int16_t x, sum;
} window;

typedef struct {
    channel_rows rows;
    cell_row cells[HELD_ROWS]; /* when they are full, the last ones move to the top */
    int first_row;             /* of the level, in cells[0] */
    window live[STRIP];
} scanner;

static void add_row(scanner *scan, strip *part, int y, int columns) {
    int row = completed_row(y);
    if (!y) scan->first_row = 0;
    if (row - scan->first_row == HELD_ROWS) {
        for (int kept = 0; kept < TALLEST - 1; kept++)
            memcpy(scan->cells[kept], scan->cells[HELD_ROWS - (TALLEST - 1) + kept], sizeof(cell_row));
        scan->first_row = row - (TALLEST - 1);
    }
    strip_row(part, y, scan->rows.pixels[y % PIXEL_ROWS]);
    add_channel_row(&scan->rows, y, columns, &scan->cells[MAX(row - scan->first_row, 0)]);
}

/* Turned copies of a cascade have places of their own, and share the rest. */
typedef struct {
    const place *places;  /* [tree][first or second][node] */
    const int8_t *values; /* [tree][the nodes' thresholds, then the leaves] */
} batch;

/* 1 to go right. Node n leads to 2n + 1 or 2n + 2. */
static inline uint32_t goes_right(const uint8_t *corner, const place *nodes, const int8_t *values, uint32_t node) {
    return (uint32_t)(values[node] - corner[nodes[node]] + corner[nodes[NODES + node]]) >> 31;
}

static inline int32_t batch_sum(const uint8_t *corner, batch trees) {
    int32_t sum = 0;
    UNROLLED for (int tree = 0; tree < BATCH; tree++) {
        const place *nodes = trees.places + tree * 2 * NODES;
        const int8_t *values = trees.values + tree * (NODES + LEAVES);
        uint32_t path = goes_right(corner, nodes, values, 0);
        path = 2 * path + goes_right(corner, nodes + 1, values + 1, path);
        path = 2 * path + goes_right(corner, nodes + 3, values + 3, path);
        sum += (values + NODES)[path];
    }
    return sum;
}

/* Write a window to `kept` with its new sum, which saturates. Returns the next free place if it reaches `least`. */
static inline window *carry_on(window *kept, window item, int32_t added, int32_t least) {
    int32_t sum = MIN(item.sum + added, INT16_MAX);
    sum = MAX(sum, INT16_MIN);
    kept->x = item.x;
    kept->sum = (int16_t)sum;
    return kept + ((uint32_t)(least - 1 - sum) >> 31);
}

/* Add a batch to the sums of the `live` windows. Returns the number that stay in the list. */
static int judge_listed(window *list, int live, const uint8_t *corner, batch trees, int32_t least) {
    window *kept = list;
    for (const window *next = list; next < list + live; next++)
        kept = carry_on(kept, *next, batch_sum(corner + next->x, trees), least);
    return (int)(kept - list);
}

/* Each of `count` windows' leaf in one tree. Whole runs are done, which never leave the strip. */
#if HAS_PAIRS
static void walk_tree(const uint8_t *corner, const place *nodes, const int8_t *values, int count,
                      int8_t *restrict out) {
    uint32_t fours[NODES + LEAVES];
    UNROLLED for (int index = 0; index < NODES; index++) fours[index] = (uint8_t)values[index] * 0x01010101u;
    UNROLLED for (int index = NODES; index < NODES + LEAVES; index++)
        fours[index] = (uint8_t)values[index] * 0x01010101u;
    for (int x = 0; x < count; x += 4) {
        uint32_t reached[NODES + LEAVES];
        UNROLLED for (int leaf = NODES; leaf < NODES + LEAVES; leaf++) reached[leaf] = fours[leaf];
        UNROLLED for (int node = NODES - 1; node >= 0; node--) {
            __ssub8(fours[node], __ssub8(word_at(corner + x + nodes[node]), word_at(corner + x + nodes[NODES + node])));
            reached[node] = __sel(reached[2 * node + 1], reached[2 * node + 2]); /* by that difference's signs */
        }
        memcpy(out + x, reached, sizeof *reached);
    }
}
#else
static void walk_tree(const uint8_t *corner, const place *nodes, const int8_t *values, int count,
                      int8_t *restrict out) {
    for (int x = 0; x < MIN((count + 31) / 32 * 32, STRIP); x++) {
        int8_t reached[NODES + LEAVES]; /* the leaf that each node leads to */
        UNROLLED for (int leaf = NODES; leaf < NODES + LEAVES; leaf++) reached[leaf] = values[leaf];
        UNROLLED for (int node = NODES - 1; node >= 0; node--) {
            int8_t difference = (int8_t)((corner + nodes[node])[x] - (corner + nodes[NODES + node])[x]);
            int8_t left = reached[2 * node + 1], right = reached[2 * node + 2];
            reached[node] = difference > values[node] ? right : left;
        }
        out[x] = reached[0];
    }
}
#endif

/* The same as `judge_listed`, by loops over all `count` windows, several at a time. */
static int judge_all(window *list, int live, const uint8_t *corner, batch trees, int32_t least, int count) {
    int8_t leaves[BATCH][STRIP];
    window *kept = list;
    for (int tree = 0; tree < BATCH; tree++)
        walk_tree(corner, trees.places + tree * 2 * NODES, trees.values + tree * (NODES + LEAVES), count, leaves[tree]);
    for (const window *next = list; next < list + live; next++) {
        int32_t added = 0;
        UNROLLED for (int tree = 0; tree < BATCH; tree++) added += leaves[tree][next->x];
        kept = carry_on(kept, *next, added, least);
    }
    return (int)(kept - list);
}

static void judge_row(scanner *scan, hit first, int count, hit_list *hits) {
    const uint8_t *corner = (const uint8_t *)&scan->cells + (first.y - scan->first_row) * sizeof(cell_row);
    int32_t next = batch_spans[2 * first.shape], end = batch_spans[2 * first.shape + 1];
    batch trees = {places + place_starts[first.shape], tree_values + next * BATCH * (NODES + LEAVES)};
    int live = count;
    for (int x = 0; x < count; x++) scan->live[x].x = (int16_t)x, scan->live[x].sum = 0;
    for (; live && next < end; next++) {
        if (DENSE(live, count)) live = judge_all(scan->live, live, corner, trees, rejection_thresholds[next], count);
        else live = judge_listed(scan->live, live, corner, trees, rejection_thresholds[next]);
        trees.places += BATCH * 2 * NODES;
        trees.values += BATCH * (NODES + LEAVES);
    }
    for (const window *item = scan->live; item < scan->live + live; item++)
        add_hit(hits, first, item->x, (float)(item->sum - rejection_thresholds[end - 1]) * UNIT);
}
