/* Cover a rectangle of an image with equal tiles, so that LiteRT is sized once. */
#ifndef PISR_TILING_H
#define PISR_TILING_H

#include "image.h"

/* What tiles must respect. */
typedef struct {
    rect image;
    int halo; /* a multiple of the alignment */
    int alignment;
} tiling;

typedef struct {
    const tiling *rules;
    rect area;
    int size[2], count[2];
} grid;

typedef struct {
    rect window; /* what the network reads; alignment may take it past the right and bottom edges */
    rect core;   /* the pixels whose result it gives */
} tile;

/* Large tiles, which waste little on halos, in a number that the threads can share evenly. */
grid pisr_large_tiles(const tiling *rules, rect area, int threads);

/* Small tiles, whose size does not depend on `area`. */
grid pisr_small_tiles(const tiling *rules, rect area);

static inline int tile_count(const grid *tiles) { return tiles->count[X] * tiles->count[Y]; }

tile pisr_tile(const grid *tiles, int index);

/* The time to run one tile, in pixels. */
int64_t pisr_tile_cost(const grid *tiles);

#endif
