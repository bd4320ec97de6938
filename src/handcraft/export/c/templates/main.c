/* An example: run the model on a binary PGM or PPM file, and print one result per line.
 *
 *     cc -std=c99 -O2 main.c model.c -lm -o model && ./model image.ppm
 *
 * With -DPRINT_RECTANGLES, a detection's line starts with its own rectangle: centre, width, height and angle.
 * The buffers are static. On a small device, set the limits below with -D. */
#include <ctype.h>
#include <stdio.h>

#include "model.h"

#ifndef MAX_WIDTH
#define MAX_WIDTH 6144
#endif
#ifndef MAX_HEIGHT
#define MAX_HEIGHT 4096
#endif
#ifndef MAX_CHANNELS
#define MAX_CHANNELS 3
#endif
#ifndef MAX_FOUND
#define MAX_FOUND (64 + MAX_WIDTH * MAX_HEIGHT / 1024)
#endif

static uint8_t pixels[(size_t)MAX_WIDTH * MAX_HEIGHT * MAX_CHANNELS];
static uint8_t work[MODEL_WORK_SIZE(MAX_WIDTH, MAX_HEIGHT)];

/* The header's next number, or 0 if there is none. */
static int read_number(FILE *file) {
    int value = 0, c = getc(file);
    for (; isspace(c) || c == '#'; c = getc(file))
        if (c == '#')
            while (c != '\n' && c != '\r' && c != EOF) c = getc(file);
    for (; isdigit(c) && value < 1000000; c = getc(file)) value = 10 * value + c - '0';
    return isspace(c) ? value : 0;
}

/* NULL, or what is wrong. */
static const char *read_image(FILE *file, model_image *image) {
    int letter = getc(file), kind = getc(file), white;
    size_t count, index;
    if (letter != 'P' || (kind != '5' && kind != '6')) return "not a binary PGM or PPM file";
    image->channels = kind == '5' ? 1 : 3;
    image->width = read_number(file);
    image->height = read_number(file);
    white = read_number(file);
    if (!image->width || !image->height || !white) return "its header is damaged";
    if (white > 255) return "only 8-bit images can be read";
    count = (size_t)image->width * image->height * image->channels;
    if (image->width > MODEL_MAX_SIDE || image->height > MODEL_MAX_SIDE) return "a side exceeds MODEL_MAX_SIDE";
    if (count > sizeof pixels || MODEL_WORK_SIZE(image->width, image->height) > sizeof work)
        return "too large; raise MAX_WIDTH, MAX_HEIGHT or MAX_CHANNELS";
    if (fread(pixels, 1, count, file) != count) return "it is cut short";
    for (index = 0; white < 255 && index < count; index++)
        pixels[index] = (uint8_t)(pixels[index] < white ? (pixels[index] * 255 + white / 2) / white : 255);
    return NULL;
}

static const char *refusal(int error) {
    return error == MODEL_IMAGE_TOO_SMALL ? "the model's region does not fit" : "the model refused it";
}

#if MODEL_IS_DETECTOR || MODEL_FINDS_ANOMALIES
static const char *run(const model_image *image) {
    static model_detection found[MAX_FOUND];
#if MODEL_IS_DETECTOR
    int crowded, count = model_detect(image, NULL, work, sizeof work, found, MAX_FOUND, &crowded);
    if (count < 0) return refusal(count);
    if (crowded) fputs("warning: a buffer was full, so the weakest candidates were dropped\n", stderr);
#else
    float score;
    int count = model_inspect(image, work, sizeof work, &score, found, MAX_FOUND);
    if (count < 0) return refusal(count);
    printf("%s %.4f\n", score >= MODEL_THRESHOLD ? "anomalous" : "normal", score);
#endif
    for (const model_detection *box = found; box < found + count; box++) {
#ifdef PRINT_RECTANGLES
        printf("%.2f %.2f %.2f %.2f %.2f ", box->centre_x, box->centre_y, box->width, box->height, box->angle);
#endif
        printf("%.2f %.2f %.2f %.2f %.4f %s\n", box->x1, box->y1, box->x2, box->y2, box->score,
               model_labels[box->label]);
    }
    return NULL;
}
#else
static const char *run(const model_image *image) {
    float probabilities[MODEL_LABEL_COUNT];
    int label = model_classify(image, work, sizeof work, probabilities);
    if (label == MODEL_UNSURE) return puts("unsure 0.0000"), NULL;
    if (label < 0) return refusal(label);
    printf("%s %.4f\n", model_labels[label], probabilities[label]);
    return NULL;
}
#endif

int main(int count, char **arguments) {
    model_image image = {pixels, 0, 0, 0, 0};
    const char *problem;
    FILE *file;
    if (count != 2) {
        fputs("usage: model IMAGE.pgm|IMAGE.ppm\n", stderr);
        return 2;
    }
    file = fopen(arguments[1], "rb");
    problem = file ? read_image(file, &image) : "cannot open it";
    if (file) fclose(file);
    if (!problem) problem = run(&image);
    if (problem) fprintf(stderr, "error: %s: %s\n", arguments[1], problem);
    return problem != NULL;
}
