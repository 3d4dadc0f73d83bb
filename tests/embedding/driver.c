/* driver [LIBLITERT]: run the library's public calls for the tests and the timings.
 * drivers.py has the protocol. Each plane has memory of its own that ends at its last sample, so
 * that AddressSanitizer sees any overrun. */
#define _POSIX_C_SOURCE 200809L
#include <pisr.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define CHECK(condition) ((condition) ? (void)0 : (fputs(#condition, stderr), abort()))

enum { POISON = 0xAB, MAX_FRAMES = 64, MAX_PATH = 1024 };

static const char *const FORMATS[] = {"",     "RGB",  "RGBA", "GREY", "I420",
                                      "I422", "I444", "NV12", "NV21"};

typedef struct {
    char model[MAX_PATH], format[8], mode[8], in[MAX_PATH], out[MAX_PATH];
    int threads, width, height, padding, siting, repeats;
    double strength;
} request;

typedef struct {
    pisr_image image;
    size_t row_bytes[3], rows[3];
} frame;

static double ms(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

static size_t plane_bytes(const frame *f, int p) {
    return f->rows[p] ? (f->rows[p] - 1) * f->image.strides[p] + f->row_bytes[p] : 0;
}

static void spoil(const frame *f) {
    for (int p = 0; p < 3 && f->rows[p]; p++) memset(f->image.planes[p], POISON, plane_bytes(f, p));
}

static frame new_frame(const request *job, int width, int height) {
    int format = PISR_RGB;
    while (strcmp(FORMATS[format], job->format)) format++;
    const size_t size = pisr_image_bytes(format, width, height);
    uint8_t *packed = malloc(size + 1), *end = packed + size;
    frame f = {pisr_image_wrap(format, width, height, packed), {0}, {0}};
    f.image.siting = job->siting;
    for (int p = 2; p >= 0; p--) {
        if (!f.image.planes[p]) continue;
        f.row_bytes[p] = f.image.strides[p];
        f.rows[p] = (size_t)(end - f.image.planes[p]) / f.row_bytes[p];
        end = f.image.planes[p];
        f.image.strides[p] += job->padding;
        f.image.planes[p] = malloc(plane_bytes(&f, p));
    }
    free(packed);
    spoil(&f);
    return f;
}

static void free_frame(frame *f) {
    for (int p = 0; p < 3; p++) free(f->image.planes[p]);
}

static void transfer(const frame *f, FILE *file, int writing) {
    for (int p = 0; p < 3; p++)
        for (size_t y = 0; y < f->rows[p]; y++) {
            uint8_t *row = f->image.planes[p] + y * f->image.strides[p];
            const size_t size = f->row_bytes[p];
            CHECK((writing ? fwrite(row, 1, size, file) : fread(row, 1, size, file)) == size);
            for (size_t x = size; y + 1 < f->rows[p] && x < f->image.strides[p]; x++)
                CHECK(row[x] == POISON);
        }
}

/* With one thread, from the file. With more, from memory, which is freed at once. */
static pisr_status open_model(const request *job, const char *litert, pisr_upscaler **upscaler,
                              pisr_error *error) {
    const pisr_options options = {litert, job->threads};
    if (job->threads == 1) return pisr_open(job->model, &options, upscaler, error);
    enum { MOST = 1 << 22 };
    FILE *file = fopen(job->model, "rb");
    void *bytes = malloc(MOST);
    pisr_status status =
        pisr_open_memory(bytes, fread(bytes, 1, MOST, file), &options, upscaler, error);
    free(bytes);
    fclose(file);
    return status;
}

/* Through the shorthand calls, where they apply. */
static pisr_status upscale(pisr_upscaler *upscaler, pisr_stream *stream, const pisr_image *in,
                           const pisr_image *out, pisr_error *error) {
    if (stream) return pisr_stream_upscale(stream, in, error);
    const int scale = pisr_scale(upscaler);
    if (out->width != in->width * scale || out->height != in->height * scale ||
        (in->format != PISR_RGB && in->format != PISR_GREY))
        return pisr_upscale(upscaler, in, out, error);
    return (in->format == PISR_RGB ? pisr_upscale_rgb : pisr_upscale_plane)(
        upscaler, in->planes[0], in->strides[0], in->width, in->height, out->planes[0],
        out->strides[0], error);
}

static void check_bad_arguments(pisr_upscaler *upscaler, const pisr_image *in,
                                const pisr_image *out) {
    for (int i = 0; i < 16; i++) {
        pisr_image pair[2] = {*in, *out}, *bad = &pair[i % 2];
        const int last = in->planes[2] ? 2 : in->planes[1] ? 1 : 0;
        switch (i / 2) {
        case 0: bad->strides[last] = 0; break;
        case 1: bad->strides[last] = (size_t)-1; break;
        case 2: bad->planes[last] = NULL; break;
        case 3: bad->width = 0; break;
        case 4: bad->height = -1; break;
        case 5: bad->format = 0; break;
        case 6: bad->format = in->format == PISR_RGB ? PISR_GREY : PISR_RGB; break;
        case 7: bad->siting = 3; break;
        }
        CHECK(pisr_upscale(upscaler, pair, pair + 1, NULL) == PISR_ERROR_ARGUMENT);
    }
    CHECK(pisr_upscale(NULL, in, out, NULL) && pisr_upscale(upscaler, NULL, out, NULL) &&
          pisr_upscale(upscaler, in, NULL, NULL) && pisr_stream_upscale(NULL, in, NULL));
}

static void run(const request *job, const char *litert) {
    frame frames[MAX_FRAMES], out = new_frame(job, job->width, job->height);
    int count = 0;
    FILE *file = fopen(job->in, "rb");
    for (int32_t size[2]; count < MAX_FRAMES && fread(size, sizeof size, 1, file); count++) {
        frames[count] = new_frame(job, size[0], size[1]);
        transfer(&frames[count], file, 0);
    }
    fclose(file);

    pisr_upscaler *upscaler;
    pisr_stream *stream = NULL;
    pisr_error error;
    pisr_status status = open_model(job, litert, &upscaler, &error);
    CHECK(!status == !!upscaler);
    if (!status) status = pisr_set_strength(upscaler, job->strength, &error);
    if (!status && strcmp(job->mode, "single"))
        status = pisr_stream_open(upscaler, &out.image, &stream, &error);
    file = fopen(job->out, "wb");
    for (int i = 0; i < count && !status; i++) {
        status = upscale(upscaler, stream, &frames[i].image, &out.image, &error);
        transfer(&out, file, 1);
        if (strcmp(job->mode, "stream")) spoil(&out);
    }
    fclose(file);

    double best = 1e9, own = ms(CLOCK_THREAD_CPUTIME_ID), all = ms(CLOCK_PROCESS_CPUTIME_ID);
    for (int repeat = 0; repeat < job->repeats && !status; repeat++) {
        const double start = ms(CLOCK_MONOTONIC);
        for (int i = 0; i < count; i++)
            CHECK(!upscale(upscaler, stream, &frames[i].image, &out.image, NULL));
        const double each = (ms(CLOCK_MONOTONIC) - start) / count;
        if (each < best) best = each;
    }
    own = ms(CLOCK_THREAD_CPUTIME_ID) - own;
    all = ms(CLOCK_PROCESS_CPUTIME_ID) - all;
    if (status) {
        printf("error %s: %s\n", pisr_status_string(status), error.message);
    } else {
        check_bad_arguments(upscaler, &frames[0].image, &out.image);
        printf("ok %f %f\n", best, all > own ? 1 - own / all : 0);
    }
    pisr_stream_close(stream);
    pisr_close(upscaler);
    free_frame(&out);
    while (count) free_frame(&frames[--count]);
}

int main(int argc, char **argv) {
    request job;
    while (scanf(" %1023[^\t] %7s %7s %d %d %d %d %d %*d %*d %d %lf %1023[^\t] %1023[^\n]",
                 job.model, job.format, job.mode, &job.threads, &job.width, &job.height,
                 &job.padding, &job.siting, &job.repeats, &job.strength, job.in, job.out) == 12) {
        run(&job, argc > 1 ? argv[1] : NULL);
        fflush(stdout);
    }
    return 0;
}
