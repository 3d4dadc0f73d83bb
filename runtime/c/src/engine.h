/* One uint8 model of any size on libLiteRt, which is loaded at run time. */
#ifndef PISR_ENGINE_H
#define PISR_ENGINE_H

#include "pisr.h"

typedef struct pisr_engine pisr_engine;

/* The bytes are copied. `name` is for messages. */
pisr_status pisr_engine_open(const void *model, size_t size, const char *name,
                             const pisr_options *options, pisr_engine **engine, pisr_error *error);

/* Point `input` and `output` at packed pixels of the engine's own, which last until the size
 * changes. Asking for the current size again costs nothing. */
pisr_status pisr_engine_resize(pisr_engine *engine, int width, int height, int channels, int scale,
                               uint8_t **input, uint8_t **output, pisr_error *error);

pisr_status pisr_engine_run(pisr_engine *engine, pisr_error *error);

void pisr_engine_close(pisr_engine *engine);

#endif
