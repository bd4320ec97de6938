/* ---- A detector's entry. Each kind has its own `find`, which may use the buffer up to `end`. ---- */

int model_detect(const model_image *given, const model_options *options, void *work, size_t work_size,
                 model_detection *found, int capacity, int *crowded) {
    static const model_options defaults = {MODEL_THRESHOLD, 0, 0};
    results list = {found, 0, capacity, 0};
    model_image image;
    int error = check_image(given, work, work_size, &image);
    if (error) return error;
    if (!options) options = &defaults;
    if (!found || capacity < 1 || !(options->threshold >= 0 && options->threshold <= 1) ||
        !(options->min_size >= 0 && (options->max_size == 0 || options->max_size >= MAX(options->min_size, 1))))
        return MODEL_BAD_ARGUMENT;
    find(&image, options, work, (uint8_t *)work + work_size, &list);
    if (crowded) *crowded = list.crowded;
    return list.count;
}
