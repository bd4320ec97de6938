/* Run the model once on a bare Cortex-M4, and print through semihosting. */
#include "model.h"

static uint8_t pixels[] = {
#include "pixels.h"
};
static uint8_t work[MODEL_WORK_SIZE(WIDTH, HEIGHT)];

static void host(int request, const void *argument) {
    __asm__ volatile("mov r0, %0; mov r1, %1; bkpt 0xab" : : "r"(request), "r"(argument) : "r0", "r1", "memory");
}

static void print(const char *text) { host(4, text); }

static void print_number(float value) {
    char text[] = "000.0000";
    for (int32_t digits = (int32_t)(value * 10000), place = 7; place >= 0; place--)
        if (place != 3) text[place] = (char)('0' + digits % 10), digits /= 10;
    print(text);
}

__attribute__((noinline)) static void run(void) {
    model_image image = {pixels, WIDTH, HEIGHT, 1, 0};
#if MODEL_IS_DETECTOR
    static model_detection found[32];
    int count = model_detect(&image, NULL, work, sizeof work, found, 32, NULL);
    for (model_detection *box = found; box < found + count; box++) {
        float numbers[] = {box->x1, box->y1, box->x2, box->y2, box->score};
        for (int index = 0; index < 5; index++) print_number(numbers[index]), print(" ");
        print(model_labels[box->label]), print("\n");
    }
#else
    float probabilities[MODEL_LABEL_COUNT];
    int label = model_classify(&image, work, sizeof work, probabilities);
    print(label < 0 ? "unsure" : model_labels[label]), print(" "), print_number(label < 0 ? 0 : probabilities[label]), print("\n");
#endif
}

void reset(void) {
    *(volatile uint32_t *)0xE000ED88 |= 0xFu << 20; /* switch the floating-point unit on */
    run();
    host(0x18, (const void *)0x20026); /* exit */
}
