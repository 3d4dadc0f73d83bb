/* The one resampler, as docs/pixels.md specifies it. */
#ifndef PISR_RESAMPLE_H
#define PISR_RESAMPLE_H

#include "image.h"

typedef enum { CUBIC, NARROW_CUBIC } kernel;
enum { CENTRED = 128, COSITED = 64 }; /* phases */

typedef struct {
    int kernel, phase;
    int from, to;    /* their ratio is that of the luma planes */
    int subsampling; /* of this plane */
} filter_spec;

/* One axis. Output sample i weighs `taps` samples from first[i] on, which are all in the plane. */
typedef struct {
    filter_spec spec;
    int taps, *first;
    int16_t *weights;
} filter;

enum { BAND_ROWS = 16 };

/* Room for one row of the source, twice, and for a band of them. */
typedef struct {
    int32_t *sums;
    uint8_t *row, *columns;
} resample_memory;

/* The kernel's stretch, in 256ths of a sample. */
int pisr_filter_unit(filter_spec spec);

/* Costs nothing if the spec is the same as last time. False means out of memory. */
bool pisr_filter_prepare(filter *axis, filter_spec spec);

void pisr_filter_free(filter *axis);

/* The source pixels that `area` of the output reads. */
rect pisr_source_area(const filter axes[2], rect area);

/* Fill `area` of `to`. `from` has up to three channels, and any more in `to` are left alone. */
void pisr_resample(const filter axes[2], const view *from, const view *to, rect area,
                   resample_memory spare);

/* The same for all of RGBA, with colour weighted by alpha. */
void pisr_resample_premultiplied(const filter axes[2], const view *from, const view *to, rect area,
                                 resample_memory spare);

#endif
