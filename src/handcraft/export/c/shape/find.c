/* ---- The shape detector ---- */

static void find(const model_image *image, const model_options *options, uint8_t *spare, uint8_t *end, results *found) {
    pyramid *octaves = take(&spare, sizeof *octaves);
    claim_list claims;
    build_pyramid(octaves, image, &spare);
    claims = match(octaves, options, spare, end);
    found->crowded = claims.crowded;
    for (const claim *item = claims.items; item < claims.items + claims.count; item++) {
        rectangle place = rectangle_of(item);
        add_rectangle(found, image, &place, 1, item->judged.score, item->task.shape->label);
    }
}
