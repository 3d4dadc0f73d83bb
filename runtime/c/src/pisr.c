/* The public functions: opening, argument checks and tiling. */
#include "pisr.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine.h"
#include "metadata.h"
#include "status.h"

enum { TILE_SIDE = 330, MAX_MODEL_BYTES = 256 << 20 };

struct pisr_upscaler {
    pisr_metadata model;
    pisr_engine *engine;
};

static pisr_status open_named(const void *model, size_t size, const char *name,
                              const pisr_options *options, pisr_upscaler **upscaler,
                              pisr_error *error) {
    pisr_upscaler *made = calloc(1, sizeof *made);
    if (!made) return pisr_fail(error, PISR_ERROR_MEMORY, "out of memory for %s", name);
    pisr_status status = pisr_read_metadata(model, size, name, &made->model, error);
    if (!status) status = pisr_engine_open(model, size, name, options, &made->engine, error);
    if (status)
        free(made);
    else
        *upscaler = made;
    return status;
}

pisr_status pisr_open_memory(const void *model, size_t size, const pisr_options *options,
                             pisr_upscaler **upscaler, pisr_error *error) {
    if (upscaler) *upscaler = NULL;
    if (!model || !upscaler) return pisr_fail(error, PISR_ERROR_ARGUMENT, "a pointer is NULL");
    return open_named(model, size, "the model", options, upscaler, error);
}

pisr_status pisr_open(const char *path, const pisr_options *options, pisr_upscaler **upscaler,
                      pisr_error *error) {
    if (upscaler) *upscaler = NULL;
    if (!path || !upscaler) return pisr_fail(error, PISR_ERROR_ARGUMENT, "a pointer is NULL");
    FILE *file = fopen(path, "rb");
    if (!file)
        return pisr_fail(error, PISR_ERROR_FILE, "%s: %s; check the path", path, strerror(errno));
    long size = fseek(file, 0, SEEK_END) ? -1 : ftell(file);
    rewind(file);
    void *bytes = size >= 0 && size <= MAX_MODEL_BYTES ? malloc((size_t)size + 1) : NULL;
    pisr_status status =
        bytes && fread(bytes, 1, (size_t)size, file) == (size_t)size
            ? open_named(bytes, (size_t)size, path, options, upscaler, error)
            : pisr_fail(error, PISR_ERROR_FILE, "%s cannot be read, or is over 256 MB; "
                        "give a file from pisr-export", path);
    free(bytes);
    fclose(file);
    return status;
}

void pisr_close(pisr_upscaler *upscaler) {
    if (upscaler) pisr_engine_close(upscaler->engine);
    free(upscaler);
}

int pisr_scale(const pisr_upscaler *upscaler) { return upscaler ? upscaler->model.scale : 0; }

int pisr_channels(const pisr_upscaler *upscaler) { return upscaler ? upscaler->model.channels : 0; }

/* Equal windows, so that LiteRT is sized once, which overlap by the margin on each side. */
static int window_side(int length, int margin) {
    int step = TILE_SIDE > 4 * margin ? TILE_SIDE - 2 * margin : 2 * margin;
    if (length <= step + 2 * margin) return length;
    int count = (length - 2 * margin + step - 1) / step;
    return (length + 2 * margin * (count - 1) + count - 1) / count;
}

/* The window from `start` gives the right result from `from` up to `to`. */
typedef struct {
    int start, from, to;
} span;

static span span_from(int from, int length, int side, int margin) {
    int start = from - margin < length - side ? from - margin : length - side;
    if (start < 0) start = 0;
    return (span){start, from, start + side == length ? length : start + side - margin};
}

static void copy_rows(uint8_t *to, size_t to_stride, const uint8_t *from, size_t from_stride,
                      size_t bytes, size_t rows) {
    for (size_t row = 0; row < rows; row++)
        memcpy(to + row * to_stride, from + row * from_stride, bytes);
}

static pisr_status upscale(pisr_upscaler *upscaler, int channels, const uint8_t *input,
                           size_t input_stride, int width, int height, uint8_t *output,
                           size_t output_stride, pisr_error *error) {
    if (!upscaler || !input || !output)
        return pisr_fail(error, PISR_ERROR_ARGUMENT, "a pointer is NULL");
    if (channels != upscaler->model.channels)
        return pisr_fail(error, PISR_ERROR_ARGUMENT, "this needs a model exported with --input %s",
                         channels == 3 ? "rgb" : "luma");
    if (width < 1 || height < 1 || width > PISR_MAX_SIDE || height > PISR_MAX_SIDE)
        return pisr_fail(error, PISR_ERROR_ARGUMENT, "the size is %dx%d; sides go from 1 to %d",
                         width, height, PISR_MAX_SIDE);
    const size_t scale = (size_t)upscaler->model.scale, pixel = (size_t)channels;
    const size_t row = (size_t)width * pixel, most = PTRDIFF_MAX / ((size_t)height * scale);
    if (input_stride < row || output_stride < row * scale || input_stride > most ||
        output_stride > most)
        return pisr_fail(error, PISR_ERROR_ARGUMENT,
                         "the strides are %zu and %zu bytes; rows need at least %zu and %zu",
                         input_stride, output_stride, row, row * scale);

    const int margin = upscaler->model.margin;
    const int wide = window_side(width, margin), tall = window_side(height, margin);
    const size_t tile_row = (size_t)wide * pixel, big_row = tile_row * scale, big = pixel * scale;
    uint8_t *tile, *result;
    pisr_status status = pisr_engine_resize(upscaler->engine, wide, tall, channels, (int)scale,
                                            &tile, &result, error);
    if (status) return status;
    for (span y = {0, 0, 0}; y.to < height;) {
        y = span_from(y.to, height, tall, margin);
        for (span x = {0, 0, 0}; x.to < width;) {
            x = span_from(x.to, width, wide, margin);
            copy_rows(tile, tile_row, input + y.start * input_stride + x.start * pixel,
                      input_stride, tile_row, tall);
            if ((status = pisr_engine_run(upscaler->engine, error))) return status;
            copy_rows(output + y.from * scale * output_stride + x.from * big, output_stride,
                      result + (y.from - y.start) * scale * big_row + (x.from - x.start) * big,
                      big_row, (x.to - x.from) * big, (y.to - y.from) * scale);
        }
    }
    return PISR_OK;
}

pisr_status pisr_upscale_rgb(pisr_upscaler *upscaler, const uint8_t *input, size_t input_stride,
                             int width, int height, uint8_t *output, size_t output_stride,
                             pisr_error *error) {
    return upscale(upscaler, 3, input, input_stride, width, height, output, output_stride, error);
}

pisr_status pisr_upscale_plane(pisr_upscaler *upscaler, const uint8_t *input, size_t input_stride,
                               int width, int height, uint8_t *output, size_t output_stride,
                               pisr_error *error) {
    return upscale(upscaler, 1, input, input_stride, width, height, output, output_stride, error);
}
