/* Streams: redo only the part of the output that a change in the input can reach. */
#include <stdlib.h>
#include <string.h>

#include "status.h"
#include "upscaler.h"

enum { STEADY_FRAMES = 8 };

struct pisr_stream {
    pisr_upscaler *upscaler;
    pisr_image output;
    int strength;
    changes changed;
    rect active; /* what the large tiles cover */
    rect moving; /* the bounding box of the last changes */
    int steady;  /* for how many frames that has been the same */
};

pisr_status pisr_stream_open(pisr_upscaler *upscaler, const pisr_image *output,
                             pisr_stream **stream, pisr_error *error) {
    if (!stream) return pisr_fail(error, PISR_ERROR_ARGUMENT, "a pointer is NULL");
    *stream = NULL;
    pisr_status status = pisr_check_for_model(upscaler, output, "output", error);
    if (status) return status;
    if (!(*stream = malloc(sizeof **stream)))
        return pisr_fail(error, PISR_ERROR_MEMORY, "out of memory for a stream");
    **stream = (pisr_stream){.upscaler = upscaler, .output = *output};
    return PISR_OK;
}

static bool same(rect a, rect b) { return !memcmp(&a, &b, sizeof a); }

/* Leave black bars out of the large tiles. A new size of tile is slow to set up, so this waits
 * until a large moving area has kept still edges, and returns to the whole frame if it grows. */
static void choose_active_area(pisr_stream *self, rect whole, rect moving) {
    self->steady = same(moving, self->moving) ? min(self->steady + 1, STEADY_FRAMES) : 1;
    self->moving = moving;
    if (self->steady == STEADY_FRAMES &&
        side(moving, X) * side(moving, Y) > side(whole, X) * side(whole, Y) / 8)
        self->active = moving;
    else if (same(moving, whole) || !same(grown(moving, 0, self->active), moving))
        self->active = whole;
}

pisr_status pisr_stream_upscale(pisr_stream *self, const pisr_image *input, pisr_error *error) {
    if (!self) return pisr_fail(error, PISR_ERROR_ARGUMENT, "a pointer is NULL");
    pisr_status status = pisr_begin(self->upscaler, input, &self->output, error);
    if (status) return status;
    const job *job = &self->upscaler->job;
    if (self->strength != job->strength) pisr_changes_clear(&self->changed);
    self->strength = job->strength;
    if (pisr_changes_update(&self->changed, input)) {
        const rect moving = pisr_changed_area(&self->changed, job->rules.image, job->reach);
        if (is_empty(moving)) return PISR_OK;
        choose_active_area(self, job->rules.image, moving);
        status = pisr_run(self->upscaler, self->active, &self->changed, error);
    } else {
        status = pisr_fail(error, PISR_ERROR_MEMORY, "out of memory for a copy of the frame");
    }
    if (status) pisr_changes_clear(&self->changed);
    return status;
}

void pisr_stream_close(pisr_stream *self) {
    if (self) pisr_changes_clear(&self->changed);
    free(self);
}
