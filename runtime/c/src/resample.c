#include "resample.h"

#include <stdlib.h>
#include <string.h>

enum { BITS = 12, ONE = 1 << BITS, PREMULTIPLIED_PEAK = 255 * 255 };

int pisr_filter_unit(filter_spec spec) {
    const int64_t from = spec.from, to = spec.to;
    return max(256, (int)(spec.kernel == NARROW_CUBIC ? 512 * from / (3 * to) : 256 * from / to));
}

static int64_t kernel_at(int kernel, int64_t distance, int unit) {
    const int64_t t = 256 * llabs(distance) / unit;
    if (kernel == LINEAR) return t < 256 ? 256 - t : 0;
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
    const int radius = spec.from == spec.to ? 128 : spec.kernel == LINEAR ? unit : 2 * unit;
    const int width = divide_up(radius, 128), taps = min(width, sources);
    pisr_filter_free(axis);
    axis->first = malloc((size_t)outputs * sizeof *axis->first);
    axis->weights = calloc((size_t)outputs * (size_t)taps, sizeof *axis->weights);
    if (!axis->first || !axis->weights) return false;
    axis->spec = spec;
    axis->taps = taps;
    for (int i = 0; i < outputs; i++) {
        const int64_t centre =
            (2 * (256 * (int64_t)i + spec.phase) * spec.from + spec.to) / (2 * spec.to) - spec.phase;
        const int start = (int)((centre - radius) >> 8) + 1;
        const int first = axis->first[i] = clamp(start, 0, sources - taps);
        int64_t total = 0, sum = 0;
        for (int64_t j = start; j < start + width; j++)
            total += kernel_at(spec.kernel, 256 * j - centre, unit);
        /* A tap beyond an edge adds its weight to the edge's sample. */
        for (int j = start, before = ONE; j < start + width; j++) {
            sum += kernel_at(spec.kernel, 256 * (int64_t)j - centre, unit);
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

static inline int rounded(int32_t sum, int peak) { return clamp((sum + ONE / 2) >> BITS, 0, peak); }

static const int16_t *weights_of(const filter *axis, int i) {
    return axis->weights + (size_t)i * (size_t)axis->taps;
}

/* Four taps, the usual number, take one pass, which compilers vectorize. */
static void filter_down(const int16_t *w, int taps, const uint8_t *restrict in, size_t stride,
                        size_t count, int32_t *restrict sums, uint16_t *restrict out) {
    if (taps == 4) {
        const int16_t a = w[0], b = w[1], c = w[2], d = w[3];
        for (size_t i = 0; i < count; i++) {
            const int16_t value = (int16_t)((a * in[i] + b * in[i + stride] + c * in[i + 2 * stride] +
                                             d * in[i + 3 * stride] + ONE / 2) >> BITS);
            out[i] = (uint16_t)(value < 0 ? 0 : value > 255 ? 255 : value);
        }
        return;
    }
    memset(sums, 0, count * sizeof *sums);
    for (int tap = 0; tap < taps; tap++)
        for (size_t i = 0; i < count; i++) sums[i] += w[tap] * in[tap * stride + i];
    for (size_t i = 0; i < count; i++) out[i] = (uint16_t)rounded(sums[i], 255);
}

static inline int32_t weigh(const int16_t *w, int taps, const uint16_t *in, int step) {
    int32_t sum = 0;
    for (int tap = 0; tap < taps; tap++) sum += w[tap] * in[tap * step];
    return sum;
}

/* Inlined with constants, so that the inner loops unroll. */
static inline __attribute__((always_inline)) void
filter_along(const filter *axis, int taps, int x, int end, const uint16_t *restrict in, int step,
             int count, uint8_t *restrict out, int out_step) {
    const int *first = axis->first, left = first[x];
    for (const int16_t *w = weights_of(axis, x); x < end; x++, w += taps, out += out_step)
        for (int c = 0; c < count; c++)
            out[c] = (uint8_t)rounded(weigh(w, taps, in + (first[x] - left) * step + c, step), 255);
}

void pisr_resample(const filter axes[2], const view *from, const view *to, rect area, int first,
                   int count, resample_rows rows) {
    const filter *along = &axes[X], *down = &axes[Y];
    const rect source = pisr_source_area(axes, area);
    const int step = from->channels, x = area.from[X], end = area.to[X], taps = along->taps;
    const uint16_t *in = rows.samples + first;
    for (int y = area.from[Y]; y < area.to[Y]; y++) {
        filter_down(weights_of(down, y), down->taps, pixel_at(from, source.from[X], down->first[y]),
                    from->stride, (size_t)side(source, X) * step, rows.sums, rows.samples);
        uint8_t *out = pixel_at(to, x, y) + first;
        if (taps == 4 && step == 1)
            filter_along(along, 4, x, end, in, 1, 1, out, 1);
        else if (taps == 4 && step == 2)
            filter_along(along, 4, x, end, in, 2, 2, out, 2);
        else if (taps == 4 && step == 3)
            filter_along(along, 4, x, end, in, 3, 3, out, to->channels);
        else
            filter_along(along, taps, x, end, in, step, count, out, to->channels);
    }
}

void pisr_resample_premultiplied(const filter axes[2], const view *from, const view *to, rect area,
                                 resample_rows rows) {
    const filter *along = &axes[X], *down = &axes[Y];
    const rect source = pisr_source_area(axes, area);
    const int count = 4 * side(source, X);
    for (int y = area.from[Y]; y < area.to[Y]; y++) {
        memset(rows.sums, 0, (size_t)count * sizeof *rows.sums);
        for (int tap = 0; tap < down->taps; tap++) {
            const uint8_t *in = pixel_at(from, source.from[X], down->first[y] + tap);
            const int weight = weights_of(down, y)[tap];
            for (int i = 0; i < count; i += 4)
                for (int c = 0; c < 4; c++)
                    rows.sums[i + c] += weight * in[i + 3] * (c < 3 ? in[i + c] : 255);
        }
        for (int i = 0; i < count; i++)
            rows.samples[i] = (uint16_t)rounded(rows.sums[i], PREMULTIPLIED_PEAK);
        for (int x = area.from[X]; x < area.to[X]; x++) {
            const uint16_t *in = rows.samples + 4 * (along->first[x] - source.from[X]);
            uint8_t *out = pixel_at(to, x, y);
            int value[4];
            for (int c = 0; c < 4; c++)
                value[c] = rounded(weigh(weights_of(along, x), along->taps, in + c, 4),
                                   PREMULTIPLIED_PEAK);
            for (int c = 0; c < 3; c++)
                out[c] = (uint8_t)min(255, (255 * value[c] + value[3] / 2) / max(value[3], 1));
            out[3] = (uint8_t)((value[3] + 127) / 255);
        }
    }
}
