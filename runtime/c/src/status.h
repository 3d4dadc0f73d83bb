#ifndef PISR_STATUS_H
#define PISR_STATUS_H

#include "pisr.h"

/* Write the message, if anyone wants it, and return `status`. */
__attribute__((format(printf, 3, 4))) pisr_status pisr_fail(pisr_error *error, pisr_status status,
                                                            const char *format, ...);

#endif
