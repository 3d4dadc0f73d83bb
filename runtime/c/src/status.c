#include "status.h"

#include <stdarg.h>
#include <stdio.h>

pisr_status pisr_fail(pisr_error *error, pisr_status status, const char *format, ...) {
    if (error) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(error->message, sizeof error->message, format, arguments);
        va_end(arguments);
    }
    return status;
}

const char *pisr_status_string(pisr_status status) {
    switch (status) {
    case PISR_OK: return "success";
    case PISR_ERROR_ARGUMENT: return "bad argument";
    case PISR_ERROR_FILE: return "unreadable file";
    case PISR_ERROR_MODEL: return "unusable model";
    case PISR_ERROR_LITERT: return "LiteRT failure";
    case PISR_ERROR_MEMORY: return "out of memory";
    }
    return "unknown status";
}
