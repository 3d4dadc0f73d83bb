/* What an exported file says about itself. docs/export.md has the format. */
#ifndef PISR_METADATA_H
#define PISR_METADATA_H

#include "pisr.h"

typedef struct pisr_metadata {
    int scale, channels;
    int halo;      /* input pixels that the network reads beyond each side of a tile */
    int alignment; /* a tile's origin and size are multiples of this */
} pisr_metadata;

/* Checks the version and the checksum, so that LiteRT never sees a damaged file. */
pisr_status pisr_read_metadata(const uint8_t *model, size_t size, const char *name,
                               pisr_metadata *metadata, pisr_error *error);

#endif
