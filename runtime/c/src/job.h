/* The steps of docs/pixels.md for one image, a tile at a time. */
#ifndef PISR_JOB_H
#define PISR_JOB_H

#include "engine.h"
#include "resample.h"
#include "tiling.h"

enum { FULL_STRENGTH = 256 };
enum { MAIN, BASE, ALPHA, CHROMA, FILTERS }; /* BASE is the interpolation that strength mixes in */

/* Threads only read it. Its filters are kept from one image to the next. */
typedef struct {
    pisr_metadata model;
    int strength;
    const pisr_image *input, *output;
    bool runs_network, resamples, fills_hidden;
    tiling rules;
    int reach; /* how far a change in the input can move the result, in input pixels */
    filter filters[FILTERS][2];
} job;

/* One thread's working memory. */
typedef struct {
    void *memory;
    size_t size;
} scratch;

/* Plan for two checked images, after setting `model` and `strength`. False means out of memory. */
bool pisr_job_prepare(job *self, const pisr_image *input, const pisr_image *output);

/* Write the part of the output that belongs to the tile's core. */
pisr_status pisr_job_run_tile(const job *self, tile part, pisr_engine *engine, scratch *spare,
                              pisr_error *error);

void pisr_job_free(job *self);

#endif
