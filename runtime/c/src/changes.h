/* A stream's memory: its last frame, and which blocks of the newest one differ from it. */
#ifndef PISR_CHANGES_H
#define PISR_CHANGES_H

#include "image.h"

typedef struct {
    pisr_image last;
    uint8_t *changed; /* one for each block */
    int columns, rows;
} changes;

/* Compare `frame` with the last one, and keep it in that one's place. After a frame of another
 * size or siting, or none, everything has changed. False means out of memory. */
bool pisr_changes_update(changes *self, const pisr_image *frame);

/* The bounding box of the pixels in `area` that lie within `reach` of a change. It may be empty. */
rect pisr_changed_area(const changes *self, rect area, int reach);

/* Forget the last frame. */
void pisr_changes_clear(changes *self);

#endif
