#include "alpha.h"

#include <string.h>

enum { FAINT = 8 }; /* a pixel this many times more transparent than a neighbour is hidden */

int pisr_lowest_alpha(const view *rgba, rect area) {
    uint8_t lowest = 255;
    for (int y = area.from[Y]; y < area.to[Y]; y++) {
        const uint8_t *row = pixel_at(rgba, area.from[X], y);
        for (int x = 0; x < side(area, X); x++)
            lowest = row[4 * x + 3] < lowest ? row[4 * x + 3] : lowest;
    }
    return lowest;
}

static rect square(int x, int y, int radius, rect bounds) {
    return grown((rect){{x, y}, {x + 1, y + 1}}, radius, bounds);
}

static inline bool is_shown(const view *rgba, int x, int y) {
    const int alpha = pixel_at(rgba, x, y)[3];
    if (alpha == 0 || alpha > 255 / FAINT) return alpha != 0;
    const rect near = square(x, y, 1, rgba->area);
    for (y = near.from[Y]; y < near.to[Y]; y++)
        for (x = near.from[X]; x < near.to[X]; x++)
            if (alpha <= pixel_at(rgba, x, y)[3] / FAINT) return false;
    return true;
}

size_t pisr_fill_totals(int width, int height) {
    return (size_t)(width + 2 * FILL_RADIUS + 1) * (size_t)(height + 2 * FILL_RADIUS + 1);
}

static uint64_t sum_over(const uint64_t *totals, rect all, rect box) {
    const int stride = side(all, X) + 1, width = side(box, X);
    const uint64_t *top = totals + (box.from[Y] - all.from[Y]) * stride + box.from[X] - all.from[X];
    const uint64_t *bottom = top + side(box, Y) * stride;
    return bottom[width] - bottom[0] - top[width] + top[0];
}

void pisr_fill_hidden(const view *rgba, const view *rgb, rect area, uint64_t *totals) {
    if (pisr_lowest_alpha(rgba, area) > 255 / FAINT) return;
    /* A summed-area table of the shown pixels' red, green, blue and count, in 16 bits each. They
     * overflow into each other, but the differences that give one small square do not. */
    const rect all = grown(area, FILL_RADIUS, rgba->area);
    const int stride = side(all, X) + 1;
    memset(totals, 0, (size_t)stride * sizeof *totals);
    uint64_t *total = totals + stride;
    for (int y = all.from[Y]; y < all.to[Y]; y++) {
        uint64_t row = *total++ = 0;
        for (int x = all.from[X]; x < all.to[X]; x++, total++) {
            const uint8_t *p = pixel_at(rgba, x, y);
            if (is_shown(rgba, x, y))
                row += p[0] | (uint64_t)p[1] << 16 | (uint64_t)p[2] << 32 | (uint64_t)1 << 48;
            *total = total[-stride] + row;
        }
    }
    for (int y = area.from[Y]; y < area.to[Y]; y++)
        for (int x = area.from[X]; x < area.to[X]; x++) {
            if (is_shown(rgba, x, y)) continue;
            const uint64_t far = sum_over(totals, all, square(x, y, FILL_RADIUS, all));
            const uint64_t near = far ? sum_over(totals, all, square(x, y, 1, all)) : 0;
            const uint64_t sum = near ? near : far;
            const unsigned count = (unsigned)(sum >> 48);
            for (int c = 0; c < 3; c++)
                pixel_at(rgb, x, y)[c] =
                    (uint8_t)(count ? (2u * (uint16_t)(sum >> 16 * c) + count) / (2 * count) : 0);
        }
}
