/* pisr: upscale 8-bit images and video frames with an exported int8 .tflite model, on LiteRT.
 *
 * An upscaler, with its streams, belongs to one thread at a time. There is no global state, so any
 * number of them may work at once. Every `error` may be NULL. */
#ifndef PISR_H
#define PISR_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PISR_MAX_SIDE 1000000      /* of an image, in pixels */
#define PISR_MAX_PIXELS 2000000000 /* of an image */

typedef struct pisr_upscaler pisr_upscaler;
typedef struct pisr_stream pisr_stream;

typedef enum pisr_status {
    PISR_OK = 0,
    PISR_ERROR_ARGUMENT, /* a null pointer, a bad size or stride, or the wrong kind of image */
    PISR_ERROR_FILE,     /* the model file cannot be read */
    PISR_ERROR_MODEL,    /* it is damaged, not from pisr-export, newer, float or of a fixed size */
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
    int threads;             /* default: 1; at most 64 are used */
} pisr_options;

/* RGB and RGBA need an RGB model, and the others a luma model. */
typedef enum pisr_format {
    PISR_RGB = 1,
    PISR_RGBA, /* alpha is straight, not premultiplied */
    PISR_GREY,
    PISR_I420, /* planes Y, U and V; chroma has half the width and height, rounded up */
    PISR_I422, /* the same with half the width alone */
    PISR_I444, /* the same at full size */
    PISR_NV12, /* planes Y and UV; chroma as in I420 */
    PISR_NV21  /* planes Y and VU */
} pisr_format;

/* Where subsampled chroma lies among its luma samples. */
typedef enum pisr_siting {
    PISR_SITING_LEFT = 0, /* H.264, HEVC and most video */
    PISR_SITING_CENTER,   /* JPEG */
    PISR_SITING_TOPLEFT   /* BT.2020 */
} pisr_siting;

/* A view of the caller's pixels. An input is never written to. */
typedef struct pisr_image {
    pisr_format format;
    int width, height;
    uint8_t *planes[3];
    size_t strides[3];  /* in bytes; padding between rows is left alone */
    pisr_siting siting; /* an output has its input's, whatever it says here */
} pisr_image;

/* The bytes in an image with no padding, or 0 if the format or size is not valid. */
size_t pisr_image_bytes(pisr_format format, int width, int height);

/* A view of such an image, whose planes follow one another. */
pisr_image pisr_image_wrap(pisr_format format, int width, int height, const void *bytes);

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

/* From 0, plain interpolation, through 1, the model and the default, to 2. */
pisr_status pisr_set_strength(pisr_upscaler *upscaler, double strength, pisr_error *error);

/* Fill `output`, which has the input's format and any size, and must not overlap the input. */
pisr_status pisr_upscale(pisr_upscaler *upscaler, const pisr_image *input, const pisr_image *output,
                         pisr_error *error);

/* Shorthand for PISR_RGB at the model's scale: `output` takes scale * height rows of
 * scale * width pixels. */
pisr_status pisr_upscale_rgb(pisr_upscaler *upscaler, const uint8_t *input, size_t input_stride,
                             int width, int height, uint8_t *output, size_t output_stride,
                             pisr_error *error);

/* The same for PISR_GREY. */
pisr_status pisr_upscale_plane(pisr_upscaler *upscaler, const uint8_t *input, size_t input_stride,
                               int width, int height, uint8_t *output, size_t output_stride,
                               pisr_error *error);

/* A stream updates `output` for each of a series of frames, and rewrites only what changes. While
 * you use it, do not write there or close the upscaler. On failure, *stream is NULL. */
pisr_status pisr_stream_open(pisr_upscaler *upscaler, const pisr_image *output,
                             pisr_stream **stream, pisr_error *error);

/* Leave the bytes of pisr_upscale in the stream's output. Frames may differ in size. */
pisr_status pisr_stream_upscale(pisr_stream *stream, const pisr_image *input, pisr_error *error);

/* Takes NULL too. */
void pisr_stream_close(pisr_stream *stream);

/* A status in a few words. */
const char *pisr_status_string(pisr_status status);

#ifdef __cplusplus
}
#endif

#endif
