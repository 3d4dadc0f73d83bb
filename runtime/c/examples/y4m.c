/* pisr-y4m: upscale an 8-bit Y4M stream, from standard input to standard output.
 *
 *   ffmpeg -i in.mp4 -f yuv4mpegpipe - | pisr-y4m small-x2.luma.tflite | ffmpeg -i - out.mp4
 *
 * Luma goes through the network, and chroma is interpolated. */
#include <pisr.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_SIDE = 16384, MAX_LINE = 1024 };

/* Luma samples to a chroma sample across and down, and whether chroma sits on the first of them. */
typedef struct {
    const char *tag;
    int across, down, left, top, planes;
} layout;

static const layout LAYOUTS[] = {
    {"C420jpeg", 2, 2, 0, 0, 2}, {"C420", 2, 2, 0, 0, 2}, {"C420mpeg2", 2, 2, 1, 0, 2},
    {"C420paldv", 2, 2, 1, 1, 2}, {"C422", 2, 1, 1, 0, 2}, {"C444", 1, 1, 0, 0, 2},
    {"Cmono", 1, 1, 0, 0, 0},
};

static void die(const char *message) {
    fprintf(stderr, "pisr-y4m: %s\n", message);
    exit(1);
}

static void *allocate(size_t size) {
    void *memory = malloc(size);
    if (!memory) die("out of memory");
    return memory;
}

/* Where an output sample lies among `count` input samples, in 256ths. */
static int position(int index, int count, int scale, int cosited) {
    int at = (256 * index + (cosited ? 64 : 128) * (1 - scale)) / scale, last = 256 * (count - 1);
    return at < 0 ? 0 : at > last ? last : at;
}

static void enlarge_chroma(const uint8_t *in, int width, int height, uint8_t *out, int out_width,
                           int out_height, int scale, const layout *kind) {
    static int columns[16 * MAX_SIDE], blended[MAX_SIDE + 1];
    for (int x = 0; x < out_width; x++) columns[x] = position(x, width, scale, kind->left);
    for (int y = 0; y < out_height; y++) {
        int at = position(y, height, scale, kind->top), part = at & 255;
        const uint8_t *above = in + (size_t)(at >> 8) * width, *below = above + (part ? width : 0);
        for (int x = 0; x < width; x++) blended[x] = above[x] * (256 - part) + below[x] * part;
        for (int x = 0; x < out_width; x++) {
            const int *pair = blended + (columns[x] >> 8), right = columns[x] & 255;
            *out++ = (uint8_t)((pair[0] * (256 - right) + pair[1] * right + 32768) >> 16);
        }
    }
}

/* Read the stream's header, and write it again with the new size. */
static const layout *pass_header(int scale, int *width, int *height) {
    char line[MAX_LINE], rest[MAX_LINE + 1] = "";
    const layout *kind = LAYOUTS;
    if (!fgets(line, sizeof line, stdin) || strncmp(line, "YUV4MPEG2 ", 10))
        die("the input is not Y4M; pipe in ffmpeg's -f yuv4mpegpipe");
    for (char *word = strtok(line + 10, " \n"); word; word = strtok(NULL, " \n")) {
        if (sscanf(word, "W%9d", width) == 1 || sscanf(word, "H%9d", height) == 1) continue;
        strcat(strcat(rest, " "), word);
        if (!strcmp(word, "It") || !strcmp(word, "Ib")) die("interlaced; give ffmpeg -vf bwdif");
        if (*word != 'C') continue;
        for (kind = LAYOUTS; strcmp(kind->tag, word);)
            if (++kind == LAYOUTS + sizeof LAYOUTS / sizeof *LAYOUTS)
                die("this pixel format is not supported; give ffmpeg -pix_fmt yuv420p");
    }
    if (*width < 1 || *height < 1 || *width > MAX_SIDE || *height > MAX_SIDE)
        die("the frame's sides must be from 1 to 16384");
    printf("YUV4MPEG2 W%d H%d%s\n", *width * scale, *height * scale, rest);
    return kind;
}

int main(int argc, char **argv) {
    if (argc < 2 || argc > 3) die("usage: pisr-y4m LUMA_MODEL [THREADS] < in.y4m > out.y4m");
    pisr_options options = {NULL, argc > 2 ? atoi(argv[2]) : 1};
    pisr_upscaler *upscaler;
    pisr_error error;
    if (pisr_open(argv[1], &options, &upscaler, &error)) die(error.message);

    int scale = pisr_scale(upscaler), w = 0, h = 0;
    const layout *kind = pass_header(scale, &w, &h);
    int cw = (w + kind->across - 1) / kind->across, ch = (h + kind->down - 1) / kind->down;
    int big_cw = (w * scale + kind->across - 1) / kind->across;
    int big_ch = (h * scale + kind->down - 1) / kind->down;
    size_t luma = (size_t)w * h, big_luma = luma * scale * scale;
    size_t chroma = (size_t)cw * ch, big_chroma = (size_t)big_cw * big_ch;
    size_t size = luma + kind->planes * chroma, big_size = big_luma + kind->planes * big_chroma;
    uint8_t *in = allocate(size), *out = allocate(big_size);

    for (char line[MAX_LINE]; fgets(line, sizeof line, stdin);) {
        if (strncmp(line, "FRAME", 5) || fread(in, 1, size, stdin) != size)
            die("the stream is damaged or ends inside a frame");
        if (pisr_upscale_plane(upscaler, in, w, w, h, out, (size_t)w * scale, &error))
            die(error.message);
        for (int plane = 0; plane < kind->planes; plane++)
            enlarge_chroma(in + luma + plane * chroma, cw, ch, out + big_luma + plane * big_chroma,
                           big_cw, big_ch, scale, kind);
        if (fputs(line, stdout) < 0 || fwrite(out, 1, big_size, stdout) != big_size ||
            fflush(stdout))
            die("the output cannot be written");
    }
    free(in);
    free(out);
    pisr_close(upscaler);
    return 0;
}
