// As much of Arduino and of the ESP32's camera driver as the example uses. The one frame comes from standard input.
#include <cstdint>
#include <cstdio>
#include <cstdlib>

enum pixformat_t { PIXFORMAT_RGB565, PIXFORMAT_YUV422, PIXFORMAT_GRAYSCALE };
enum { FRAMESIZE_QQVGA, LEDC_TIMER_0, LEDC_CHANNEL_0, CAMERA_FB_IN_PSRAM, CAMERA_FB_IN_DRAM, CAMERA_GRAB_WHEN_EMPTY, ESP_OK };

struct camera_config_t {
    int pin_pwdn, pin_reset, pin_xclk, pin_sccb_sda, pin_sccb_scl, pin_vsync, pin_href, pin_pclk;
    int pin_d0, pin_d1, pin_d2, pin_d3, pin_d4, pin_d5, pin_d6, pin_d7;
    int xclk_freq_hz, ledc_timer, ledc_channel, frame_size, fb_count, fb_location, grab_mode;
    pixformat_t pixel_format;
};

struct camera_fb_t {
    uint8_t *buf;
    size_t len, width, height;
};

static uint8_t camera_bytes[160 * 120 * 2];
static camera_fb_t camera_frame = {camera_bytes, 0, 160, 120};

int esp_camera_init(const camera_config_t *config) {
    camera_frame.len = 160 * 120 * (config->pixel_format == PIXFORMAT_GRAYSCALE ? 1 : 2);
    return ESP_OK;
}

camera_fb_t *esp_camera_fb_get() { return fread(camera_bytes, camera_frame.len, 1, stdin) ? &camera_frame : nullptr; }
void esp_camera_fb_return(camera_fb_t *) {}
bool psramFound() { return false; }
unsigned long millis() { return 0; }
void delay(int) { exit(1); }

static struct {
    void begin(int) {}
    void println(const char *text) { puts(text); }
    template <typename... Values> void printf(const char *format, Values... values) { std::printf(format, values...); }
} Serial;

void setup(), loop();
int main() { setup(), loop(); }
