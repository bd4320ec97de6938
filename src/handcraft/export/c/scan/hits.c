/* ---- The windows that passed. They form a heap with the weakest on top, which goes when the buffer is full. ---- */

typedef struct {
    float margin; /* over the last rejection threshold; negative once the window has voted */
    int16_t x, y; /* in cells, from the corner of the padded level */
    uint16_t level, shape;
} hit;

typedef struct {
    hit *items;
    size_t count, capacity;
    int crowded;
} hit_list;

static int weaker(const hit *a, const hit *b) {
    if (a->margin != b->margin) return a->margin < b->margin;
    if (a->shape != b->shape) return a->shape > b->shape;
    if (a->level != b->level) return a->level > b->level;
    return a->y != b->y ? a->y > b->y : a->x > b->x;
}

static void replace_top(hit *items, size_t count, hit item) {
    size_t place = 0;
    for (size_t child = 1; child < count; child = 2 * place + 1) {
        child += child + 1 < count && weaker(&items[child + 1], &items[child]);
        if (!weaker(&items[child], &item)) break;
        items[place] = items[child];
        place = child;
    }
    items[place] = item;
}

/* Add the window that lies `x` cells to the right of `item`. */
static void add_hit(hit_list *hits, hit item, int x, float margin) {
    size_t place = hits->count;
    item.x = (int16_t)(item.x + x);
    item.margin = margin;
    if (place == hits->capacity) {
        hits->crowded = 1;
        if (weaker(&hits->items[0], &item)) replace_top(hits->items, hits->count, item);
        return;
    }
    for (hits->count++; place && weaker(&item, &hits->items[(place - 1) / 2]); place = (place - 1) / 2)
        hits->items[place] = hits->items[(place - 1) / 2];
    hits->items[place] = item;
}

static void sort_best_first(hit_list *hits) {
    for (size_t count = hits->count; count > 1; count--) {
        hit weakest = hits->items[0];
        replace_top(hits->items, count - 1, hits->items[count - 1]);
        hits->items[count - 1] = weakest;
    }
}
