/* Run the model once on a bare Cortex-M4, and print through semihosting: the results, then "ticks N stack N". */
#include "model.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define TIMER_CONTROL REGISTER(0x40000000)
#define TIMER_VALUE REGISTER(0x40000004) /* counts down at 25 MHz */
#define UNTOUCHED 0x5AFE5AFEu

extern uint32_t end_of_data[];

static uint8_t pixels[] = {
#include "pixels.h"
};
static uint8_t work[MODEL_WORK_SIZE(WIDTH, HEIGHT)];
static uint32_t ticks;

static void host(int request, const void *argument) {
    __asm__ volatile("mov r0, %0; mov r1, %1; bkpt 0xab" : : "r"(request), "r"(argument) : "r0", "r1", "memory");
}

static void print(const char *text) { host(4, text); }

static void print_digits(uint32_t value, int decimals) {
    char text[16] = {0}, *start = text + 15;
    for (int place = 0; value || place <= decimals; place++, value /= 10) {
        if (decimals && place == decimals) *--start = '.';
        *--start = (char)('0' + value % 10);
    }
    print(start);
}

static void print_number(float value) { print_digits((uint32_t)(value * 10000 + 0.5f), 4); }

#if MODEL_IS_DETECTOR || MODEL_FINDS_ANOMALIES
static void run(const model_image *image) {
    static model_detection found[32];
#if MODEL_IS_DETECTOR
    int count = model_detect(image, NULL, work, sizeof work, found, 32, NULL);
    ticks = ~TIMER_VALUE;
#else
    float score;
    int count = model_inspect(image, work, sizeof work, &score, found, 32);
    ticks = ~TIMER_VALUE;
    print(score >= MODEL_THRESHOLD ? "anomalous " : "normal "), print_number(score), print("\n");
#endif
    for (model_detection *box = found; box < found + count; box++) {
        float numbers[] = {box->x1, box->y1, box->x2, box->y2, box->score};
        for (int index = 0; index < 5; index++) print_number(numbers[index]), print(" ");
        print(model_labels[box->label]), print("\n");
    }
}
#else
static void run(const model_image *image) {
    float probabilities[MODEL_LABEL_COUNT];
    int label = model_classify(image, work, sizeof work, probabilities);
    ticks = ~TIMER_VALUE;
    print(label < 0 ? "unsure" : model_labels[label]), print(" ");
    print_number(label < 0 ? 0 : probabilities[label]), print("\n");
}
#endif

/* The stack is filled beforehand, so that its depth shows. */
__attribute__((noinline)) static void measure(void) {
    model_image image = {pixels, WIDTH, HEIGHT, FORMAT, 0};
    uint32_t *top = (uint32_t *)__builtin_frame_address(0), *deepest = end_of_data;
    for (volatile uint32_t *word = end_of_data; word < top - 128; word++) *word = UNTOUCHED;
    TIMER_VALUE = UINT32_MAX;
    TIMER_CONTROL = 1;
    run(&image);
    while (*deepest == UNTOUCHED) deepest++;
    print("ticks "), print_digits(ticks, 0), print(" stack "), print_digits(4 * (uint32_t)(top - deepest), 0),
        print("\n");
}

void reset(void) {
    REGISTER(0xE000ED88) |= 0xFu << 20; /* switch the floating-point unit on */
    measure();
    host(0x18, (const void *)0x20026); /* exit */
}
