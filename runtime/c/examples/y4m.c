/* pisr-y4m: upscale an 8-bit Y4M stream, from standard input to standard output.
 *
 *   ffmpeg -i in.mp4 -f yuv4mpegpipe - | pisr-y4m small-x2.luma.tflite | ffplay -
 *
 * docs/c.md shows how to encode the result with the input's sound and colour tags. */
#include <pisr.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_LINE = 1024 };

static const char USAGE[] =
    "usage: pisr-y4m LUMA_MODEL [THREADS [WIDTHxHEIGHT [STRENGTH]]] < in.y4m > out.y4m";

typedef struct {
    const char *tag;
    pisr_format format;
    pisr_siting siting;
} layout;

static const layout LAYOUTS[] = {
    {"C420jpeg", PISR_I420, PISR_SITING_CENTER}, {"C420", PISR_I420, PISR_SITING_CENTER},
    {"C420mpeg2", PISR_I420, PISR_SITING_LEFT},  {"C420paldv", PISR_I420, PISR_SITING_TOPLEFT},
    {"C422", PISR_I422, PISR_SITING_LEFT},       {"C444", PISR_I444, PISR_SITING_LEFT},
    {"Cmono", PISR_GREY, PISR_SITING_LEFT},
};

typedef struct {
    int width, height, aspect[2]; /* a pixel's shape, or 0:0 if unknown */
    const layout *kind;
    char rest[MAX_LINE + 1];
} header;

static void die(const char *message) {
    fprintf(stderr, "pisr-y4m: %s\n", message);
    exit(1);
}

static header read_header(void) {
    char line[MAX_LINE];
    header read = {0, 0, {0, 0}, LAYOUTS, ""};
    if (!fgets(line, sizeof line, stdin) || strncmp(line, "YUV4MPEG2 ", 10))
        die("the input is not Y4M; pipe in ffmpeg's -f yuv4mpegpipe");
    for (char *word = strtok(line + 10, " \n"); word; word = strtok(NULL, " \n")) {
        if (sscanf(word, "W%9d", &read.width) == 1 || sscanf(word, "H%9d", &read.height) == 1 ||
            sscanf(word, "A%6d:%6d", read.aspect, read.aspect + 1) == 2)
            continue;
        strcat(strcat(read.rest, " "), word);
        if (!strcmp(word, "It") || !strcmp(word, "Ib")) die("interlaced; give ffmpeg -vf bwdif");
        if (*word != 'C') continue;
        for (read.kind = LAYOUTS; strcmp(read.kind->tag, word);)
            if (++read.kind == LAYOUTS + sizeof LAYOUTS / sizeof *LAYOUTS)
                die("this pixel format is not supported; give ffmpeg -pix_fmt yuv420p");
    }
    return read;
}

/* A frame of another shape gets pixels of another shape, so that it is displayed as before. */
static void write_header(const header *in, int width, int height) {
    long long wide = (long long)in->aspect[0] * in->width * height;
    long long tall = (long long)in->aspect[1] * in->height * width;
    if (!wide && (long long)in->width * height != (long long)in->height * width) {
        wide = (long long)in->width * height;
        tall = (long long)in->height * width;
    }
    long long divisor = wide;
    for (long long next = tall, rest; next; divisor = next, next = rest) rest = divisor % next;
    if (!divisor) divisor = 1;
    printf("YUV4MPEG2 W%d H%d A%lld:%lld%s\n", width, height, wide / divisor, tall / divisor,
           in->rest);
}

static pisr_image new_frame(const layout *kind, int width, int height, size_t *size) {
    if (!(*size = pisr_image_bytes(kind->format, width, height)))
        die("a frame's sides go from 1 to 1000000, and it has at most 2000 megapixels");
    pisr_image frame = pisr_image_wrap(kind->format, width, height, malloc(*size));
    if (!frame.planes[0]) die("out of memory");
    frame.siting = kind->siting;
    return frame;
}

int main(int argc, char **argv) {
    pisr_options options = {NULL, 1};
    int width = 0, height = 0;
    double strength = 1;
    char extra;
    if (argc < 2 || argc > 5 || *argv[1] == '-' ||
        (argc > 2 && sscanf(argv[2], "%9d%c", &options.threads, &extra) != 1) ||
        (argc > 3 && sscanf(argv[3], "%9dx%9d%c", &width, &height, &extra) != 2) ||
        (argc > 4 && sscanf(argv[4], "%lf%c", &strength, &extra) != 1))
        die(USAGE);
    pisr_upscaler *upscaler;
    pisr_stream *stream;
    pisr_error error;
    if (pisr_open(argv[1], &options, &upscaler, &error) ||
        pisr_set_strength(upscaler, strength, &error))
        die(error.message);

    const header from = read_header();
    size_t size, big_size;
    const pisr_image in = new_frame(from.kind, from.width, from.height, &size);
    if (argc <= 3) {
        width = from.width * pisr_scale(upscaler);
        height = from.height * pisr_scale(upscaler);
    }
    const pisr_image out = new_frame(from.kind, width, height, &big_size);
    if (pisr_stream_open(upscaler, &out, &stream, &error)) die(error.message);
    write_header(&from, width, height);

    for (char line[MAX_LINE]; fgets(line, sizeof line, stdin);) {
        if (strncmp(line, "FRAME", 5) || fread(in.planes[0], 1, size, stdin) != size)
            die("the stream is damaged or ends inside a frame");
        if (pisr_stream_upscale(stream, &in, &error)) die(error.message);
        if (fputs(line, stdout) < 0 || fwrite(out.planes[0], 1, big_size, stdout) != big_size ||
            fflush(stdout))
            die("the output cannot be written");
    }
    pisr_stream_close(stream);
    pisr_close(upscaler);
    free(in.planes[0]);
    free(out.planes[0]);
    return 0;
}
