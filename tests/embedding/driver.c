/* driver MODEL WIDTH HEIGHT PADDING REPEATS [LIBLITERT] < pixels > pixels
 * Both have PADDING bytes between rows, and none after the last. Prints the best time to stderr. */
#define _POSIX_C_SOURCE 200809L
#include <pisr.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define CHECK(condition) ((condition) ? (void)0 : (fputs(#condition, stderr), abort()))

static double now_ms(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

static pisr_upscaler *open_from_memory(const char *path, const pisr_options *options) {
    enum { MOST = 1 << 20 };
    FILE *file = fopen(path, "rb");
    void *bytes = malloc(MOST);
    pisr_upscaler *upscaler;
    CHECK(!pisr_open_memory(bytes, fread(bytes, 1, MOST, file), options, &upscaler, NULL));
    free(bytes);
    fclose(file);
    return upscaler;
}

int main(int argc, char **argv) {
    int width = atoi(argv[2]), height = atoi(argv[3]), repeats = atoi(argv[5]);
    pisr_options options = {argc > 6 ? argv[6] : NULL, 1};
    pisr_upscaler *upscaler;
    pisr_error error;
    pisr_status status = pisr_open(argv[1], &options, &upscaler, &error);
    if (status) {
        CHECK(!upscaler);
        fprintf(stderr, "%s: %s\n", pisr_status_string(status), error.message);
        return 3;
    }
    size_t scale = pisr_scale(upscaler), padding = atoi(argv[4]);
    size_t row = (size_t)width * pisr_channels(upscaler), big_row = row * scale;
    size_t stride = row + padding, big_stride = big_row + padding;
    size_t size = stride * height - padding, big_size = big_stride * height * scale - padding;
    uint8_t *in = malloc(size), *out = malloc(big_size), *again = malloc(big_size);
    CHECK(fread(in, 1, size, stdin) == size);
    memset(out, 0xAB, big_size);
    memset(again, 0xAB, big_size);

    int rgb = pisr_channels(upscaler) == 3;
    __typeof__(pisr_upscale_rgb) *right = rgb ? pisr_upscale_rgb : pisr_upscale_plane,
                                 *wrong = rgb ? pisr_upscale_plane : pisr_upscale_rgb;
    const pisr_status bad = PISR_ERROR_ARGUMENT;
    CHECK(wrong(upscaler, in, stride, width, height, out, big_stride, &error) == bad);
    CHECK(right(upscaler, in, row - 1, width, height, out, big_stride, NULL) == bad);
    CHECK(right(upscaler, in, stride, width, height, out, big_row - 1, NULL) == bad);
    CHECK(right(upscaler, in, (size_t)-1, width, height, out, big_stride, NULL) == bad);
    CHECK(right(upscaler, in, stride, 0, height, out, big_stride, NULL) == bad);
    CHECK(right(upscaler, NULL, stride, width, height, out, big_stride, NULL) == bad);

    double best_ms = 1e9;
    CHECK(!right(upscaler, in, stride, 1, 1, out, big_stride, NULL)); /* then a change of size */
    for (int i = 0; i < repeats; i++) {
        double start = now_ms();
        CHECK(!right(upscaler, in, stride, width, height, out, big_stride, NULL));
        if (now_ms() - start < best_ms) best_ms = now_ms() - start;
    }
    options.threads = 2;
    pisr_upscaler *twin = open_from_memory(argv[1], &options);
    pisr_close(upscaler);
    CHECK(!right(twin, in, stride, width, height, again, big_stride, NULL));
    CHECK(!memcmp(out, again, big_size));
    pisr_close(twin);

    fwrite(out, 1, big_size, stdout);
    fprintf(stderr, "%f\n", best_ms);
    free(in);
    free(out);
    free(again);
    return 0;
}
