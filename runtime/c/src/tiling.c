#include "tiling.h"

enum { LARGE_SIDE = 330, SMALL_CORE = 32, MIN_SHARED_PIXELS = 16384 };

static int padded_length(const tiling *rules, int axis) {
    return round_up(rules->image.to[axis], rules->alignment);
}

/* The area with its halo, aligned. */
static rect extent(const grid *tiles) {
    const tiling *rules = tiles->rules;
    rect area = tiles->area;
    for (int axis = X; axis <= Y; axis++) {
        area.from[axis] -= area.from[axis] % rules->alignment;
        area.to[axis] = round_up(area.to[axis], rules->alignment);
    }
    return grown(area, rules->halo,
                 (rect){{0, 0}, {padded_length(rules, X), padded_length(rules, Y)}});
}

static void set_size(grid *tiles, int axis, int size) {
    const int length = side(extent(tiles), axis), overlap = 2 * tiles->rules->halo;
    size = min(round_up(size, tiles->rules->alignment), padded_length(tiles->rules, axis));
    tiles->size[axis] = size;
    tiles->count[axis] = size >= length ? 1 : divide_up(length - overlap, size - overlap);
}

/* The smallest size at which `count` tiles are enough. */
static void set_count(grid *tiles, int axis, int count) {
    const int length = side(extent(tiles), axis), overlap = 2 * tiles->rules->halo;
    set_size(tiles, axis,
             length <= overlap ? length : divide_up(length - overlap, count) + overlap);
}

grid pisr_large_tiles(const tiling *rules, rect area, int threads) {
    grid tiles = {rules, area, {0, 0}, {0, 0}};
    for (int axis = X; axis <= Y; axis++) {
        set_size(&tiles, axis, max(LARGE_SIDE, 8 * rules->halo));
        set_count(&tiles, axis, tiles.count[axis]);
    }
    threads = clamp(side(area, X) * side(area, Y) / MIN_SHARED_PIXELS, 1, threads);
    while (tile_count(&tiles) % threads && tile_count(&tiles) < 12 * threads) {
        const int axis = tiles.size[X] > tiles.size[Y] ? X : Y, count = tiles.count[axis];
        set_count(&tiles, axis, count + 1);
        if (tiles.count[axis] == count) break; /* the alignment allows no more */
    }
    return tiles;
}

grid pisr_small_tiles(const tiling *rules, rect area) {
    grid tiles = {rules, area, {0, 0}, {0, 0}};
    for (int axis = X; axis <= Y; axis++)
        set_size(&tiles, axis, max(SMALL_CORE, 3 * rules->halo) + 2 * rules->halo);
    return tiles;
}

tile pisr_tile(const grid *tiles, int index) {
    const int place[2] = {index % tiles->count[X], index / tiles->count[X]};
    const int halo = tiles->rules->halo;
    const rect all = extent(tiles);
    tile result = {all, tiles->area};
    for (int axis = X; axis <= Y; axis++) {
        const int size = tiles->size[axis];
        const int start = all.from[axis] + place[axis] * (size - 2 * halo);
        if (place[axis] > 0) result.core.from[axis] = start + halo;
        if (place[axis] < tiles->count[axis] - 1) result.core.to[axis] = start + size - halo;
        result.window.from[axis] = min(start, padded_length(tiles->rules, axis) - size);
        result.window.to[axis] = result.window.from[axis] + size;
    }
    return result;
}

int64_t pisr_tile_cost(const grid *tiles) {
    /* The file pads its input by the halo, and its layers shed that padding as they go. */
    return (int64_t)(tiles->size[X] + tiles->rules->halo) * (tiles->size[Y] + tiles->rules->halo);
}
