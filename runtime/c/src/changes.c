#include "changes.h"

#include <stdlib.h>
#include <string.h>

enum { BLOCK = 8 }; /* its side, in luma pixels */

static void update_plane(changes *self, const pisr_image *frame, int index) {
    const view now = pisr_plane(frame, index), last = pisr_plane(&self->last, index);
    const int *subsampling = pisr_layout(frame->format)->subsampling;
    const int block_rows = BLOCK / (index ? subsampling[Y] : 1);
    const int block_bytes = BLOCK / (index ? subsampling[X] : 1) * now.channels;
    const int bytes = now.area.to[X] * now.channels;
    for (int y = 0; y < now.area.to[Y]; y++) {
        const uint8_t *row = pixel_at(&now, 0, y);
        uint8_t *old = pixel_at(&last, 0, y);
        uint8_t *changed = self->changed + (size_t)(y / block_rows) * self->columns;
        if (!memcmp(row, old, bytes)) continue;
        if (memchr(changed, 0, self->columns))
            for (int at = 0; at < bytes; at += block_bytes, changed++)
                *changed = *changed || memcmp(row + at, old + at, min(block_bytes, bytes - at));
        memcpy(old, row, bytes);
    }
}

bool pisr_changes_update(changes *self, const pisr_image *frame) {
    const bool is_new = frame->width != self->last.width || frame->height != self->last.height ||
                        frame->siting != self->last.siting;
    if (is_new) {
        pisr_changes_clear(self);
        self->columns = divide_up(frame->width, BLOCK);
        self->rows = divide_up(frame->height, BLOCK);
        const size_t bytes = pisr_image_bytes(frame->format, frame->width, frame->height);
        self->last = pisr_image_wrap(frame->format, frame->width, frame->height, calloc(bytes, 1));
        self->last.siting = frame->siting;
        self->changed = malloc((size_t)self->columns * self->rows);
        if (!self->last.planes[0] || !self->changed) return false;
    }
    memset(self->changed, is_new, (size_t)self->columns * self->rows);
    for (int index = 0; index < pisr_layout(frame->format)->planes; index++)
        update_plane(self, frame, index);
    return true;
}

rect pisr_changed_area(const changes *self, rect area, int reach) {
    const rect read = grown(area, reach, (rect){{0, 0}, {self->last.width, self->last.height}});
    rect box = {{read.to[X], read.to[Y]}, {0, 0}};
    for (int row = read.from[Y] / BLOCK; row * BLOCK < read.to[Y]; row++) {
        const uint8_t *changed = self->changed + (size_t)row * self->columns;
        int from = read.from[X] / BLOCK, to = divide_up(read.to[X], BLOCK);
        const uint8_t *first = memchr(changed + from, 1, to - from);
        if (!first) continue;
        while (!changed[to - 1]) to--;
        box = (rect){
            {min(box.from[X], (int)(first - changed) * BLOCK), min(box.from[Y], row * BLOCK)},
            {max(box.to[X], to * BLOCK), (row + 1) * BLOCK}};
    }
    return is_empty(box) ? box : grown(box, reach, area);
}

void pisr_changes_clear(changes *self) {
    free(self->last.planes[0]);
    free(self->changed);
    memset(self, 0, sizeof *self);
}
