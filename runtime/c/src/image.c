#include "image.h"

#include "status.h"

const layout *pisr_layout(pisr_format format) {
    static const layout LAYOUTS[] = {
        [PISR_RGB] = {1, 3, 0, {1, 1}},  [PISR_RGBA] = {1, 4, 0, {1, 1}},
        [PISR_GREY] = {1, 1, 0, {1, 1}}, [PISR_I420] = {3, 1, 1, {2, 2}},
        [PISR_I422] = {3, 1, 1, {2, 1}}, [PISR_I444] = {3, 1, 1, {1, 1}},
        [PISR_NV12] = {2, 1, 2, {2, 2}}, [PISR_NV21] = {2, 1, 2, {2, 2}},
    };
    return format >= PISR_RGB && format <= PISR_NV21 ? &LAYOUTS[format] : NULL;
}

view pisr_plane(const pisr_image *image, int index) {
    const layout *kind = pisr_layout(image->format);
    view plane = {image->planes[index], image->strides[index],
                  index ? kind->chroma_channels : kind->channels,
                  {{0, 0}, {image->width, image->height}}};
    for (int axis = X; index && axis <= Y; axis++)
        plane.area.to[axis] = divide_up(plane.area.to[axis], kind->subsampling[axis]);
    return plane;
}

static size_t row_bytes(view plane) { return (size_t)plane.area.to[X] * (size_t)plane.channels; }

static bool is_size(int width, int height) {
    return width > 0 && height > 0 && width <= PISR_MAX_SIDE && height <= PISR_MAX_SIDE &&
           width <= PISR_MAX_PIXELS / height;
}

size_t pisr_image_bytes(pisr_format format, int width, int height) {
    if (!pisr_layout(format) || !is_size(width, height)) return 0;
    const pisr_image image = {.format = format, .width = width, .height = height};
    uint64_t bytes = 0;
    for (int index = 0; index < pisr_layout(format)->planes; index++) {
        view plane = pisr_plane(&image, index);
        bytes += (uint64_t)row_bytes(plane) * (uint64_t)plane.area.to[Y];
    }
    return bytes > PTRDIFF_MAX ? 0 : (size_t)bytes;
}

pisr_image pisr_image_wrap(pisr_format format, int width, int height, const void *bytes) {
    pisr_image image = {.format = format, .width = width, .height = height};
    if (!bytes || !pisr_image_bytes(format, width, height)) return image; /* refused when used */
    uint8_t *next = (uint8_t *)(uintptr_t)bytes;
    for (int index = 0; index < pisr_layout(format)->planes; index++) {
        view plane = pisr_plane(&image, index);
        image.planes[index] = next;
        image.strides[index] = row_bytes(plane);
        next += row_bytes(plane) * (size_t)plane.area.to[Y];
    }
    return image;
}

pisr_status pisr_check_image(const pisr_image *image, const char *role, bool any_size,
                             pisr_error *error) {
    if (!image) return pisr_fail(error, PISR_ERROR_ARGUMENT, "the %s is NULL", role);
    if (!pisr_layout(image->format) || (unsigned)image->siting > PISR_SITING_TOPLEFT)
        return pisr_fail(error, PISR_ERROR_ARGUMENT,
                         "the %s has format %d and siting %d; use the constants in pisr.h", role,
                         (int)image->format, (int)image->siting);
    if (!any_size && !is_size(image->width, image->height))
        return pisr_fail(error, PISR_ERROR_ARGUMENT,
                         "the %s is %dx%d; give sides from 1 to %d, and at most %d megapixels",
                         role, image->width, image->height, PISR_MAX_SIDE,
                         PISR_MAX_PIXELS / 1000000);
    for (int index = 0; index < pisr_layout(image->format)->planes; index++) {
        view plane = pisr_plane(image, index);
        if (!plane.pixels)
            return pisr_fail(error, PISR_ERROR_ARGUMENT, "the %s's plane %d is NULL", role, index);
        if (plane.stride < row_bytes(plane) ||
            plane.stride > PTRDIFF_MAX / (size_t)plane.area.to[Y])
            return pisr_fail(error, PISR_ERROR_ARGUMENT,
                             "the %s's plane %d has a stride of %zu bytes; its rows need %zu", role,
                             index, plane.stride, row_bytes(plane));
    }
    return PISR_OK;
}
