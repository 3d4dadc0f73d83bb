#include "resample.h"

#include <stdlib.h>
#include <string.h>

enum { BITS = 12, ONE = 1 << BITS };

int pisr_filter_unit(filter_spec spec) {
    const int64_t from = spec.from, to = spec.to;
    return max(256, (int)(spec.kernel == NARROW_CUBIC ? 512 * from / (3 * to) : 256 * from / to));
}

static int64_t kernel_at(int64_t distance, int unit) {
    const int64_t t = 256 * llabs(distance) / unit;
    if (t < 256) return (3 * t - 1280) * t * t + (2 << 24);
    return t < 512 ? ((1280 - t) * t - 524288) * t + (4 << 24) : 0;
}

static int level(int64_t sum, int64_t total) {
    return (int)((2 * ONE * (sum + total) + total) / (2 * total));
}

bool pisr_filter_prepare(filter *axis, filter_spec spec) {
    if (!memcmp(&axis->spec, &spec, sizeof spec)) return true;
    const int sources = divide_up(spec.from, spec.subsampling);
    const int outputs = divide_up(spec.to, spec.subsampling), unit = pisr_filter_unit(spec);
    const int radius = spec.from == spec.to ? 128 : 2 * unit;
    const int width = divide_up(radius, 128), taps = min(width, sources);
    pisr_filter_free(axis);
    axis->first = malloc((size_t)outputs * sizeof *axis->first);
    axis->weights = calloc((size_t)outputs * (size_t)taps, sizeof *axis->weights);
    if (!axis->first || !axis->weights) return false;
    axis->spec = spec;
    axis->taps = taps;
    for (int i = 0; i < outputs; i++) {
        const int64_t centre =
            (2 * (256 * (int64_t)i + spec.phase) * spec.from + spec.to) / (2 * spec.to) -
            spec.phase;
        const int start = (int)((centre - radius) >> 8) + 1;
        const int first = axis->first[i] = clamp(start, 0, sources - taps);
        int64_t total = 0, sum = 0;
        for (int64_t j = start; j < start + width; j++)
            total += kernel_at(256 * j - centre, unit);
        /* A tap beyond an edge adds its weight to the edge's sample. */
        for (int j = start, before = ONE; j < start + width; j++) {
            sum += kernel_at(256 * (int64_t)j - centre, unit);
            const int after = level(sum, total);
            axis->weights[(size_t)i * taps + clamp(j, 0, sources - 1) - first] += after - before;
            before = after;
        }
    }
    return true;
}

void pisr_filter_free(filter *axis) {
    free(axis->first);
    free(axis->weights);
    memset(axis, 0, sizeof *axis);
}

rect pisr_source_area(const filter axes[2], rect area) {
    for (int axis = X; axis <= Y; axis++) {
        area.from[axis] = axes[axis].first[area.from[axis]];
        area.to[axis] = axes[axis].first[area.to[axis] - 1] + axes[axis].taps;
    }
    return area;
}

static const int16_t *weights_of(const filter *axis, int i) {
    return axis->weights + (size_t)i * (size_t)axis->taps;
}

/* Weigh `taps` lines that lie `stride` apart. Four taps, the usual number, take one pass. */
static inline void weigh_lines(const int16_t *w, int taps, const uint8_t *restrict in,
                               size_t stride, size_t count, int32_t *restrict sums,
                               uint8_t *restrict out) {
    if (taps == 4) {
        const int16_t a = w[0], b = w[1], c = w[2], d = w[3];
        for (size_t i = 0; i < count; i++)
            out[i] = to_byte((int16_t)((a * in[i] + b * in[i + stride] + c * in[i + 2 * stride] +
                                        d * in[i + 3 * stride] + ONE / 2) >> BITS));
        return;
    }
    for (size_t i = 0; i < count; i++) sums[i] = ONE / 2;
    for (int tap = 0; tap < taps; tap++)
        for (size_t i = 0; i < count; i++) sums[i] += w[tap] * in[tap * stride + i];
    for (size_t i = 0; i < count; i++) out[i] = to_byte((int16_t)(sums[i] >> BITS));
}

/* A band of rows is transposed between the passes, so that both are loops that compilers
 * vectorize. This is inlined for each size of pixel, which makes the copies single moves. */
static inline __attribute__((always_inline)) void
resample_band(const filter axes[2], const view *from, const view *to, rect band, size_t pixel,
              resample_memory spare) {
    enum { CHUNK = 64 };
    const filter *along = &axes[X], *down = &axes[Y];
    const rect source = pisr_source_area(axes, band);
    const size_t width = side(source, X), column = BAND_ROWS * pixel, step = to->channels;
    for (int row = 0, y = band.from[Y]; y < band.to[Y]; row++, y++) {
        weigh_lines(weights_of(down, y), down->taps, pixel_at(from, source.from[X], down->first[y]),
                    from->stride, width * pixel, spare.sums, spare.row);
        for (size_t x = 0; x < width; x++)
            memcpy(spare.columns + x * column + row * pixel, spare.row + x * pixel, pixel);
    }
    for (int left = band.from[X]; left < band.to[X]; left += CHUNK) {
        const int count = min(CHUNK, band.to[X] - left);
        uint8_t columns[CHUNK * BAND_ROWS * 3];
        int32_t sums[BAND_ROWS * 3];
        for (int x = 0; x < count; x++)
            weigh_lines(weights_of(along, left + x), along->taps,
                        spare.columns + (along->first[left + x] - source.from[X]) * column, column,
                        column, sums, columns + x * column);
        for (int row = 0; row < side(band, Y); row++) {
            uint8_t *out = pixel_at(to, left, band.from[Y] + row);
            for (int x = 0; x < count; x++)
                memcpy(out + x * step, columns + x * column + row * pixel, pixel);
        }
    }
}

#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && !__SANITIZE_THREAD__
__attribute__((target_clones("avx2", "default"))) /* chosen when the program loads */
#endif
void pisr_resample(const filter axes[2], const view *from, const view *to, rect area,
                   resample_memory spare) {
    for (rect band = area; band.from[Y] < area.to[Y]; band.from[Y] += BAND_ROWS) {
        band.to[Y] = min(band.from[Y] + BAND_ROWS, area.to[Y]);
        switch (from->channels) {
        case 1: resample_band(axes, from, to, band, 1, spare); break;
        case 2: resample_band(axes, from, to, band, 2, spare); break;
        default: resample_band(axes, from, to, band, 3, spare);
        }
    }
}

static inline int round_premultiplied(int32_t sum) {
    return clamp((sum + ONE / 2) >> BITS, 0, 255 * 255);
}

void pisr_resample_premultiplied(const filter axes[2], const view *from, const view *to, rect area,
                                 resample_memory spare) {
    const filter *along = &axes[X], *down = &axes[Y];
    const rect source = pisr_source_area(axes, area);
    const int count = 4 * side(source, X);
    int32_t *restrict row = spare.sums;
    for (int y = area.from[Y]; y < area.to[Y]; y++) {
        memset(row, 0, (size_t)count * sizeof *row);
        for (int tap = 0; tap < down->taps; tap++) {
            const uint8_t *in = pixel_at(from, source.from[X], down->first[y] + tap);
            const int weight = weights_of(down, y)[tap];
            for (int i = 0; i < count; i += 4)
                for (int c = 0; c < 4; c++)
                    row[i + c] += weight * in[i + 3] * (c < 3 ? in[i + c] : 255);
        }
        for (int i = 0; i < count; i++) row[i] = round_premultiplied(row[i]);
        for (int x = area.from[X]; x < area.to[X]; x++) {
            const int32_t *in = row + 4 * (along->first[x] - source.from[X]);
            int32_t sums[4] = {0};
            for (int tap = 0; tap < along->taps; tap++)
                for (int c = 0; c < 4; c++) sums[c] += weights_of(along, x)[tap] * in[4 * tap + c];
            uint8_t *out = pixel_at(to, x, y);
            const int alpha = round_premultiplied(sums[3]);
            for (int c = 0; c < 3; c++)
                out[c] = (uint8_t)min(255, (255 * round_premultiplied(sums[c]) + alpha / 2) /
                                               max(alpha, 1));
            out[3] = (uint8_t)((alpha + 127) / 255);
        }
    }
}
