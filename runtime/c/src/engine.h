/* One 8-bit model of any size on libLiteRt, which is loaded at run time.
 *
 * It runs on the calling thread. LiteRT's option for threads changes its name between releases, and
 * a wrong name is ignored, so each of pisr's threads has an engine of its own. */
#ifndef PISR_ENGINE_H
#define PISR_ENGINE_H

#include <stdbool.h>

#include "metadata.h"

typedef struct pisr_engine pisr_engine;

/* The bytes are copied. `name` is for messages, and `litert_path` may be NULL. */
pisr_status pisr_engine_open(const void *model, size_t size, const pisr_metadata *info,
                             const char *name, const char *litert_path, pisr_engine **engine,
                             pisr_error *error);

/* Point `input` and `output` at packed pixels of the engine's own, which last until the size
 * changes. Asking for the current size again costs nothing. */
pisr_status pisr_engine_resize(pisr_engine *engine, int width, int height, uint8_t **input,
                               uint8_t **output, pisr_error *error);

/* Whether the input and output are int8: each sample less 128. */
bool pisr_engine_is_signed(const pisr_engine *engine);

pisr_status pisr_engine_run(pisr_engine *engine, pisr_error *error);

void pisr_engine_close(pisr_engine *engine);

#endif
