#include "job.h"

#include <stdlib.h>
#include <string.h>

#include "alpha.h"
#include "status.h"

enum { MIN_HALO = 3 }; /* so that a window holds every tap of the filters that read it */

bool pisr_job_prepare(job *self, const pisr_image *input, const pisr_image *output) {
    const int from[2] = {input->width, input->height}, to[2] = {output->width, output->height};
    const int scale = self->model.scale;
    const layout *kind = pisr_layout(input->format);
    const bool cosited[2] = {input->siting != PISR_SITING_CENTER,
                             input->siting == PISR_SITING_TOPLEFT};
    self->input = input;
    self->output = output;
    const bool grows =
        (to[X] > from[X] || to[Y] > from[Y]) && 2 * to[X] >= from[X] && 2 * to[Y] >= from[Y];
    self->runs_network = grows && self->strength;
    self->fills_hidden = grows && input->format == PISR_RGBA;
    self->resamples = !self->runs_network || to[X] != from[X] * scale || to[Y] != from[Y] * scale;
    const bool blends = self->runs_network && self->strength != FULL_STRENGTH;
    const bool needed[FILTERS] = {self->resamples, blends, self->fills_hidden, kind->planes > 1};

    int filter_halo = 0, shrink = 1;
    for (int axis = X; axis <= Y; axis++) {
        const int n = from[axis], m = to[axis], subsampling = kind->subsampling[axis];
        const filter_spec narrow = {NARROW_CUBIC, CENTRED, n * scale, m, 1};
        const filter_spec specs[FILTERS] = {
            self->runs_network ? narrow : (filter_spec){CUBIC, CENTRED, n, m, 1},
            {CUBIC, CENTRED, n, n * scale, 1},
            {CUBIC, CENTRED, n, m, 1},
            {CUBIC, cosited[axis] && subsampling > 1 ? COSITED : CENTRED, n, m, subsampling},
        };
        for (int i = 0; i < FILTERS; i++)
            if (needed[i] && !pisr_filter_prepare(&self->filters[i][axis], specs[i])) return false;
        if (self->resamples)
            filter_halo = max(filter_halo, divide_up(pisr_filter_unit(narrow), 128 * scale));
        shrink = max(shrink, divide_up(n, m));
    }
    self->rules = (tiling){{{0, 0}, {from[X], from[Y]}}, 0, 1};
    if (self->runs_network) {
        /* The network is right only for whole aligned blocks, so the filter's halo lies beyond. */
        const int halo = max(self->model.halo, blends || self->resamples ? MIN_HALO : 0);
        const int step = self->rules.alignment = self->model.alignment;
        self->rules.halo = round_up(halo, step) + round_up(filter_halo, step);
    }
    /* Subsampled chroma reaches furthest of the filters: two taps of two pixels, and its offset. */
    self->reach = max(self->rules.halo + self->rules.alignment - 1, 6 * shrink + 2) +
                  (self->fills_hidden ? FILL_HALO : 0);
    return true;
}

void pisr_job_free(job *self) {
    for (int i = 0; i < FILTERS; i++)
        for (int axis = X; axis <= Y; axis++) pisr_filter_free(&self->filters[i][axis]);
}

typedef struct {
    uint64_t *totals;
    resample_memory resampler;
    uint8_t *band, *window; /* of the network's output, and of the input's colour or alpha */
} buffers;

static bool reserve(const job *self, rect window, scratch *spare, buffers *into) {
    const int width = side(window, X), height = side(window, Y);
    /* No filter reads more than a window and its reach, at the network's size. */
    const int columns = min(width + 2 * self->reach, max(width, self->input->width));
    const size_t row = 4 * (size_t)columns * (self->runs_network ? self->model.scale : 1);
    const size_t totals = self->fills_hidden ? pisr_fill_totals(width, height) : 0;
    const size_t size =
        totals * (sizeof(uint64_t) + 3) + row * (sizeof(int32_t) + 1 + 2 * BAND_ROWS);
    if (size > spare->size) {
        free(spare->memory);
        spare->memory = calloc(size, 1);
        spare->size = spare->memory ? size : 0;
        if (!spare->memory) return false;
    }
    into->totals = spare->memory;
    into->resampler.sums = (int32_t *)(into->totals + totals);
    into->resampler.row = (uint8_t *)(into->resampler.sums + row);
    into->resampler.columns = into->resampler.row + row;
    into->band = into->resampler.columns + row * BAND_ROWS;
    into->window = into->band + row * BAND_ROWS;
    return true;
}

static view packed(uint8_t *pixels, int channels, rect area, int scale) {
    for (int axis = X; axis <= Y; axis++) {
        area.from[axis] *= scale;
        area.to[axis] *= scale;
    }
    return (view){pixels, (size_t)side(area, X) * channels, channels, area};
}

/* Copy `area`. Where the channels differ, one side is RGBA and only colour is copied. */
static void copy(const view *from, const view *to, rect area) {
    const int width = side(area, X);
    for (int y = area.from[Y]; y < area.to[Y]; y++) {
        const uint8_t *in = pixel_at(from, area.from[X], y);
        uint8_t *out = pixel_at(to, area.from[X], y);
        const int in_step = from->channels, out_step = to->channels;
        if (in_step == out_step) {
            memcpy(out, in, (size_t)width * in_step);
            continue;
        }
        /* Four bytes at a time is faster, and the fourth is overwritten later. */
        for (int x = 1; x < width; x++, in += in_step, out += out_step) memcpy(out, in, 4);
        memcpy(out, in, 3);
    }
}

/* Fill `window` from the input, and pad it by repeating the right and bottom edges. */
static void load(const view *input, const view *window, uint64_t *totals) {
    const rect all = window->area, real = grown(all, 0, input->area);
    copy(input, window, real);
    if (input->channels == 4) pisr_fill_hidden(input, window, real, totals);
    for (int y = real.from[Y]; y < real.to[Y]; y++)
        for (int x = real.to[X]; x < all.to[X]; x++)
            memcpy(pixel_at(window, x, y), pixel_at(window, x - 1, y), window->channels);
    for (int y = real.to[Y]; y < all.to[Y]; y++)
        memcpy(pixel_at(window, all.from[X], y), pixel_at(window, all.from[X], y - 1),
               window->stride);
}

static void apply_strength(const job *self, const view *window, const view *enlarged, rect area,
                           const buffers *spare) {
    const int count = side(area, X) * enlarged->channels;
    const int16_t strength = (int16_t)self->strength;
    for (rect band = area; band.from[Y] < area.to[Y]; band.from[Y] += BAND_ROWS) {
        band.to[Y] = min(band.from[Y] + BAND_ROWS, area.to[Y]);
        const view base = packed(spare->band, window->channels, band, 1);
        pisr_resample(self->filters[BASE], window, &base, band, spare->resampler);
        for (int y = band.from[Y]; y < band.to[Y]; y++) {
            const uint8_t *plain = pixel_at(&base, area.from[X], y);
            uint8_t *row = pixel_at(enlarged, area.from[X], y);
            for (int i = 0; i < count; i++)
                row[i] =
                    to_byte((int16_t)(plain[i] + (((row[i] - plain[i]) * strength + 128) >> 8)));
        }
    }
}

/* Convert a packed view between uint8 and int8. */
static void flip_sign(const view *plane) {
    uint8_t *bytes = plane->pixels;
    for (size_t i = 0, size = plane->stride * (size_t)side(plane->area, Y); i < size; i++)
        bytes[i] ^= 128;
}

/* Point `result` at the network's output, which is right for `area` of the job's output. */
static pisr_status run_network(const job *self, rect place, rect area, pisr_engine *engine,
                               const buffers *spare, view *result, pisr_error *error) {
    uint8_t *in, *out;
    pisr_status status =
        pisr_engine_resize(engine, side(place, X), side(place, Y), &in, &out, error);
    if (status) return status;
    const view input = pisr_plane(self->input, 0);
    const view window = packed(in, self->model.channels, place, 1);
    load(&input, &window, spare->totals);
    *result = packed(out, window.channels, place, self->model.scale);
    if (pisr_engine_is_signed(engine)) flip_sign(&window);
    if ((status = pisr_engine_run(engine, error))) return status;
    if (pisr_engine_is_signed(engine)) {
        flip_sign(&window);
        flip_sign(result);
    }
    if (self->resamples) area = pisr_source_area(self->filters[MAIN], area);
    if (self->strength != FULL_STRENGTH) apply_strength(self, &window, result, area, spare);
    return PISR_OK;
}

static void write_alpha(const job *self, const view *input, view output, rect area,
                        const buffers *spare) {
    const rect source = pisr_source_area(self->filters[ALPHA], area);
    output.pixels += 3;
    if (pisr_lowest_alpha(input, source) == 255) {
        for (int y = area.from[Y]; y < area.to[Y]; y++) {
            uint8_t *out = pixel_at(&output, area.from[X], y);
            for (int x = 0; x < side(area, X); x++) out[4 * x] = 255;
        }
        return;
    }
    const view alpha = packed(spare->window, 1, source, 1);
    for (int y = source.from[Y]; y < source.to[Y]; y++) {
        const uint8_t *in = pixel_at(input, source.from[X], y);
        uint8_t *out = pixel_at(&alpha, source.from[X], y);
        for (int x = 0; x < side(source, X); x++) out[x] = in[4 * x + 3];
    }
    pisr_resample(self->filters[ALPHA], &alpha, &output, area, spare->resampler);
}

static void write_chroma(const job *self, rect area, resample_memory spare) {
    const layout *kind = pisr_layout(self->input->format);
    for (int axis = X; axis <= Y; axis++) {
        area.from[axis] = divide_up(area.from[axis], kind->subsampling[axis]);
        area.to[axis] = divide_up(area.to[axis], kind->subsampling[axis]);
    }
    for (int index = 1; index < kind->planes && !is_empty(area); index++) {
        const view from = pisr_plane(self->input, index), to = pisr_plane(self->output, index);
        pisr_resample(self->filters[CHROMA], &from, &to, area, spare);
    }
}

/* The first output pixel whose centre lies at or past an input coordinate. */
static int to_output(int at, int64_t from, int64_t to) {
    return (int)((2 * at * to + from - 1) / (2 * from));
}

pisr_status pisr_job_run_tile(const job *self, tile part, pisr_engine *engine, scratch *memory,
                              pisr_error *error) {
    const view input = pisr_plane(self->input, 0), output = pisr_plane(self->output, 0);
    rect area;
    for (int axis = X; axis <= Y; axis++) {
        area.from[axis] =
            to_output(part.core.from[axis], input.area.to[axis], output.area.to[axis]);
        area.to[axis] = to_output(part.core.to[axis], input.area.to[axis], output.area.to[axis]);
    }
    if (is_empty(area)) return PISR_OK;
    if (!self->runs_network) part.window = pisr_source_area(self->filters[MAIN], area);
    buffers spare;
    if (!reserve(self, part.window, memory, &spare))
        return pisr_fail(error, PISR_ERROR_MEMORY, "out of memory for a tile");
    if (input.channels == 4 && !self->fills_hidden) {
        pisr_resample_premultiplied(self->filters[MAIN], &input, &output, area, spare.resampler);
        return PISR_OK;
    }

    view colour = input;
    if (self->runs_network) {
        pisr_status status = run_network(self, part.window, area, engine, &spare, &colour, error);
        if (status) return status;
    } else if (input.channels == 4) {
        colour = packed(spare.window, 3, part.window, 1);
        load(&input, &colour, spare.totals);
    }
    if (self->resamples)
        pisr_resample(self->filters[MAIN], &colour, &output, area, spare.resampler);
    else
        copy(&colour, &output, area);
    if (input.channels == 4) write_alpha(self, &input, output, area, &spare);
    write_chroma(self, area, spare.resampler);
    return PISR_OK;
}
