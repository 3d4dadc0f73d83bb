/* The planes of each format, and rectangles of them. */
#ifndef PISR_IMAGE_H
#define PISR_IMAGE_H

#include <stdbool.h>

#include "pisr.h"

enum { X, Y }; /* indices of the two axes */

static inline int min(int a, int b) { return a < b ? a : b; }
static inline int max(int a, int b) { return a > b ? a : b; }
static inline int clamp(int value, int low, int high) { return min(max(value, low), high); }
static inline uint8_t to_byte(int16_t value) { return value < 0 ? 0 : value > 255 ? 255 : value; }
static inline int divide_up(int value, int by) { return (value + by - 1) / by; }
static inline int round_up(int value, int multiple) {
    return divide_up(value, multiple) * multiple;
}

/* From `from` up to, but not including, `to`. */
typedef struct {
    int from[2], to[2];
} rect;

static inline int side(rect area, int axis) { return area.to[axis] - area.from[axis]; }
static inline bool is_empty(rect area) { return side(area, X) <= 0 || side(area, Y) <= 0; }

/* `area` with `by` more pixels on each side, cropped to `bounds`. */
static inline rect grown(rect area, int by, rect bounds) {
    for (int axis = X; axis <= Y; axis++) {
        area.from[axis] = max(area.from[axis] - by, bounds.from[axis]);
        area.to[axis] = min(area.to[axis] + by, bounds.to[axis]);
    }
    return area;
}

/* The pixels of a plane that lie in `area`. Coordinates are always those of the whole plane. */
typedef struct {
    uint8_t *pixels;
    size_t stride;
    int channels;
    rect area;
} view;

static inline uint8_t *pixel_at(const view *plane, int x, int y) {
    return plane->pixels + (size_t)(y - plane->area.from[Y]) * plane->stride +
           (size_t)(x - plane->area.from[X]) * (size_t)plane->channels;
}

typedef struct {
    int planes, channels, chroma_channels;
    int subsampling[2]; /* of the planes after the first */
} layout;

/* NULL for an unknown format. */
const layout *pisr_layout(pisr_format format);

view pisr_plane(const pisr_image *image, int index);

/* Check an image's format, size, pointers and strides. `role` is for messages. */
pisr_status pisr_check_image(const pisr_image *image, const char *role, bool any_size,
                             pisr_error *error);

#endif
