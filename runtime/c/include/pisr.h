/* pisr: upscale 8-bit pictures with an exported int8 .tflite model, on LiteRT.
 *
 * An upscaler belongs to one thread at a time. There is no global state, so any number of them
 * may work at once. Every `error` may be NULL. */
#ifndef PISR_H
#define PISR_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PISR_MAX_SIDE 1000000 /* of an input picture, in pixels */

typedef struct pisr_upscaler pisr_upscaler;

typedef enum pisr_status {
    PISR_OK = 0,
    PISR_ERROR_ARGUMENT, /* a null pointer, a bad size or stride, or the wrong kind of picture */
    PISR_ERROR_FILE,     /* the model file cannot be read */
    PISR_ERROR_MODEL,    /* it is damaged, foreign, newer, float or of a fixed size */
    PISR_ERROR_LITERT,   /* libLiteRt is missing, has an unknown ABI, or failed */
    PISR_ERROR_MEMORY
} pisr_status;

/* The cause of a failure, and the way out. */
typedef struct pisr_error {
    char message[512];
} pisr_error;

/* Zeros, or a NULL pointer to the whole, give the defaults. */
typedef struct pisr_options {
    const char *litert_path; /* default: the libLiteRt that the build was given */
    int threads;             /* default: 1 */
} pisr_options;

/* On failure, *upscaler is NULL. */
pisr_status pisr_open(const char *path, const pisr_options *options, pisr_upscaler **upscaler,
                      pisr_error *error);

/* The bytes are copied. */
pisr_status pisr_open_memory(const void *model, size_t size, const pisr_options *options,
                             pisr_upscaler **upscaler, pisr_error *error);

/* Takes NULL too. */
void pisr_close(pisr_upscaler *upscaler);

int pisr_scale(const pisr_upscaler *upscaler);

/* 3 for an RGB model, 1 for a luma model. */
int pisr_channels(const pisr_upscaler *upscaler);

/* Enlarge packed RGB with an RGB model. Strides are in bytes. `output` takes scale * height rows
 * of scale * width pixels, and must not overlap `input`. Padding between rows is left alone. */
pisr_status pisr_upscale_rgb(pisr_upscaler *upscaler, const uint8_t *input, size_t input_stride,
                             int width, int height, uint8_t *output, size_t output_stride,
                             pisr_error *error);

/* The same for one plane, with a luma model. */
pisr_status pisr_upscale_plane(pisr_upscaler *upscaler, const uint8_t *input, size_t input_stride,
                               int width, int height, uint8_t *output, size_t output_stride,
                               pisr_error *error);

/* A status in a few words. */
const char *pisr_status_string(pisr_status status);

#ifdef __cplusplus
}
#endif

#endif
