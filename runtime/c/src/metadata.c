#include "metadata.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "status.h"

static const char MARK[] = "{\"pisr_crc32\": \"";
enum { FORMAT_VERSION = 2, MARK_LENGTH = sizeof MARK - 1, DIGITS = 8, MAX_BLOCK = 1100 };

static uint32_t crc32_over(uint32_t crc, const uint8_t *bytes, size_t size) {
    crc = ~crc;
    for (size_t i = 0; i < size; i++) {
        crc ^= bytes[i];
        for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0xEDB88320u : 0);
    }
    return ~crc;
}

static long number_after(const char *block, const char *key, long absent) {
    const char *found = strstr(block, key);
    return found ? strtol(found + strlen(key), NULL, 10) : absent;
}

pisr_status pisr_read_metadata(const uint8_t *model, size_t size, const char *name,
                               pisr_metadata *metadata, pisr_error *error) {
    size_t at = 0;
    while (at + MARK_LENGTH + DIGITS <= size && memcmp(model + at, MARK, MARK_LENGTH)) at++;
    if (at + MARK_LENGTH + DIGITS > size || memcmp(model + 4, "TFL3", 4))
        return pisr_fail(error, PISR_ERROR_MODEL,
                         "%s is not a TFLite file with pisr metadata, which gives a model's scale "
                         "and receptive field; write one with pisr-export", name);

    char block[MAX_BLOCK + 1] = {0}, checksum[DIGITS + 1];
    memcpy(block, model + at, size - at < MAX_BLOCK ? size - at : MAX_BLOCK);
    block[strcspn(block, "}")] = '\0';
    long version = number_after(block, "\"format_version\":", 0);
    if (version > FORMAT_VERSION)
        return pisr_fail(error, PISR_ERROR_MODEL, "%s has the newer model format %ld; upgrade pisr",
                         name, version);

    size_t digits = at + MARK_LENGTH, rest = digits + DIGITS;
    uint32_t crc = crc32_over(crc32_over(0, model, digits), model + rest, size - rest);
    snprintf(checksum, sizeof checksum, "%08x", (unsigned)crc);
    long scale = number_after(block, "\"scale\":", 0);
    long field = number_after(block, "\"receptive_field\":", 0);
    long alignment = number_after(block, "\"alignment\":", 1);
    if (memcmp(checksum, model + digits, DIGITS) || scale < 1 || scale > 16 || field < 1 ||
        field > 1000 || alignment < 1 || alignment > 64)
        return pisr_fail(error, PISR_ERROR_MODEL, "%s is damaged; copy or export it again", name);
    int channels = strstr(block, "\"input\": \"rgb\"")    ? 3
                   : strstr(block, "\"input\": \"luma\"") ? 1
                                                          : 0;
    if (!channels)
        return pisr_fail(error, PISR_ERROR_MODEL,
                         "%s takes input that is neither rgb nor luma; upgrade pisr", name);
    *metadata = (pisr_metadata){(int)scale, channels, (int)field / 2, (int)alignment};
    return PISR_OK;
}
