/* An upscaler's insides, which its streams share. */
#ifndef PISR_UPSCALER_H
#define PISR_UPSCALER_H

#include "changes.h"
#include "job.h"

enum { LARGE, SMALL };

typedef struct {
    /* One for each size of tile, since a change of size costs LiteRT several runs' time. */
    pisr_engine *engines[2];
    scratch spare;
} worker;

struct pisr_upscaler {
    void *bytes; /* of the model file */
    size_t size;
    char *litert_path;
    job job;
    int threads;
    worker workers[];
};

/* Check an image, and that the model suits its format. */
pisr_status pisr_check_for_model(const pisr_upscaler *upscaler, const pisr_image *image,
                                 const char *role, pisr_error *error);

/* Check both images, and prepare the upscaler's job. */
pisr_status pisr_begin(pisr_upscaler *upscaler, const pisr_image *input, const pisr_image *output,
                       pisr_error *error);

/* Run the job on `area` of its input. With `changed`, skip what no change can have reached. */
pisr_status pisr_run(pisr_upscaler *upscaler, rect area, const changes *changed, pisr_error *error);

#endif
