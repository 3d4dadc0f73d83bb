/* Colour hidden pixels like the visible ones nearby, so that outlines get no fringe. */
#ifndef PISR_ALPHA_H
#define PISR_ALPHA_H

#include "image.h"

enum { FILL_RADIUS = 5, FILL_HALO = FILL_RADIUS + 1 };

/* The lowest alpha in `area` of an RGBA plane. */
int pisr_lowest_alpha(const view *rgba, rect area);

/* How many totals pisr_fill_hidden needs for an area of this size. */
size_t pisr_fill_totals(int width, int height);

/* Rewrite the hidden pixels in `area` of `rgb`, which is a copy of the colour of `rgba`. */
void pisr_fill_hidden(const view *rgba, const view *rgb, rect area, uint64_t *totals);

#endif
