/* Opening an upscaler, and the calls for single images. */
#define _POSIX_C_SOURCE 200809L
#include "upscaler.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "status.h"

enum { MAX_THREADS = 64, MAX_MODEL_BYTES = 256 << 20 };

static pisr_status open_named(const void *model, size_t size, const char *name,
                              const pisr_options *options, pisr_upscaler **upscaler,
                              pisr_error *error) {
    pisr_metadata info;
    pisr_status status = pisr_read_metadata(model, size, name, &info, error);
    if (status) return status;
    const char *path = options ? options->litert_path : NULL;
    const int threads = options ? clamp(options->threads, 1, MAX_THREADS) : 1;
    pisr_upscaler *made = calloc(1, sizeof *made + (size_t)threads * sizeof *made->workers);
    if (made && (made->bytes = malloc(size)) && (!path || (made->litert_path = strdup(path)))) {
        memcpy(made->bytes, model, made->size = size);
        made->threads = threads;
        made->job.model = info;
        made->job.strength = FULL_STRENGTH;
        status = pisr_engine_open(model, size, &info, name, path, made->workers[0].engines, error);
    } else {
        status = pisr_fail(error, PISR_ERROR_MEMORY, "out of memory for %s", name);
    }
    if (status)
        pisr_close(made);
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
    if (!upscaler) return;
    for (int i = 0; i < upscaler->threads; i++) {
        pisr_engine_close(upscaler->workers[i].engines[LARGE]);
        pisr_engine_close(upscaler->workers[i].engines[SMALL]);
        free(upscaler->workers[i].spare.memory);
    }
    pisr_job_free(&upscaler->job);
    free(upscaler->litert_path);
    free(upscaler->bytes);
    free(upscaler);
}

int pisr_scale(const pisr_upscaler *upscaler) { return upscaler ? upscaler->job.model.scale : 0; }

int pisr_channels(const pisr_upscaler *upscaler) {
    return upscaler ? upscaler->job.model.channels : 0;
}

pisr_status pisr_set_strength(pisr_upscaler *upscaler, double strength, pisr_error *error) {
    if (!upscaler) return pisr_fail(error, PISR_ERROR_ARGUMENT, "a pointer is NULL");
    if (!(strength >= 0 && strength <= 2))
        return pisr_fail(error, PISR_ERROR_ARGUMENT, "the strength is %g; give 0 to 2", strength);
    upscaler->job.strength = (int)(strength * FULL_STRENGTH + 0.5);
    return PISR_OK;
}

pisr_status pisr_check_for_model(const pisr_upscaler *upscaler, const pisr_image *image,
                                 const char *role, pisr_error *error) {
    if (!upscaler) return pisr_fail(error, PISR_ERROR_ARGUMENT, "a pointer is NULL");
    pisr_status status = pisr_check_image(image, role, false, error);
    if (status) return status;
    const int channels = min(pisr_layout(image->format)->channels, 3);
    if (channels != pisr_channels(upscaler))
        return pisr_fail(error, PISR_ERROR_ARGUMENT, "this needs a model exported with --input %s",
                         channels == 3 ? "rgb" : "luma");
    return PISR_OK;
}

pisr_status pisr_begin(pisr_upscaler *upscaler, const pisr_image *input, const pisr_image *output,
                       pisr_error *error) {
    pisr_status status = pisr_check_for_model(upscaler, input, "input", error);
    if (status) return status;
    /* Any input may be enlarged by the model's own scale. */
    const int scale = pisr_scale(upscaler);
    const bool by_scale =
        output && output->width == input->width * scale && output->height == input->height * scale;
    if ((status = pisr_check_image(output, "output", by_scale, error))) return status;
    if (output->format != input->format)
        return pisr_fail(error, PISR_ERROR_ARGUMENT, "the output must have the input's format");
    if (!pisr_job_prepare(&upscaler->job, input, output))
        return pisr_fail(error, PISR_ERROR_MEMORY, "out of memory for the resampling filters");
    return PISR_OK;
}

pisr_status pisr_upscale(pisr_upscaler *upscaler, const pisr_image *input, const pisr_image *output,
                         pisr_error *error) {
    pisr_status status = pisr_begin(upscaler, input, output, error);
    return status ? status : pisr_run(upscaler, upscaler->job.rules.image, NULL, error);
}

static pisr_status upscale_by_scale(pisr_upscaler *upscaler, pisr_format format,
                                    const uint8_t *input, size_t input_stride, int width,
                                    int height, uint8_t *output, size_t output_stride,
                                    pisr_error *error) {
    uint8_t *pixels = (uint8_t *)(uintptr_t)input;
    const pisr_image from = {format, width, height, {pixels}, {input_stride}, 0};
    pisr_status status = pisr_check_for_model(upscaler, &from, "input", error);
    if (status) return status;
    const int scale = pisr_scale(upscaler);
    const pisr_image to = {format, width * scale, height * scale, {output}, {output_stride}, 0};
    return pisr_upscale(upscaler, &from, &to, error);
}

pisr_status pisr_upscale_rgb(pisr_upscaler *upscaler, const uint8_t *input, size_t input_stride,
                             int width, int height, uint8_t *output, size_t output_stride,
                             pisr_error *error) {
    return upscale_by_scale(upscaler, PISR_RGB, input, input_stride, width, height, output,
                            output_stride, error);
}

pisr_status pisr_upscale_plane(pisr_upscaler *upscaler, const uint8_t *input, size_t input_stride,
                               int width, int height, uint8_t *output, size_t output_stride,
                               pisr_error *error) {
    return upscale_by_scale(upscaler, PISR_GREY, input, input_stride, width, height, output,
                            output_stride, error);
}
