#define _POSIX_C_SOURCE 200809L
#include "engine.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "litert_abi.h"
#include "status.h"

#ifndef PISR_LITERT_PATH
#define PISR_LITERT_PATH "libLiteRt.so"
#endif

enum { INPUT, OUTPUT };

struct pisr_engine {
#define FIELD(result, name, parameters) result(*name) parameters;
    LITERT_FUNCTIONS(FIELD)
    void *library, *environment, *model, *options, *compiled;
    void *bytes;
    pisr_metadata info;
    int element_type, width, height;
    void *memory[2], *buffers[2];
};

/* ISO C cannot cast dlsym's result to a function pointer, so its bytes are copied. */
static bool find(void *library, const char *name, void *function) {
    void *address = dlsym(library, name);
    memcpy(function, &address, sizeof address);
    return address != NULL;
}

static pisr_status load_library(pisr_engine *e, const char *path, pisr_error *error) {
    /* Never unloaded: it leaves destructors behind for the end of the process. */
    e->library = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!e->library)
        return pisr_fail(error, PISR_ERROR_LITERT,
                         "%s; take libLiteRt.so from the ai-edge-litert wheel", dlerror());
    int (*get_version)(const char **);
    const char *version = "unstated";
    bool known = !find(e->library, "LiteRtGetRuntimeAbiVersion", &get_version) ||
                 (!get_version(&version) && atoi(version) == LITERT_ABI_MAJOR);
#define FIND(result, name, parameters) known = known && find(e->library, "LiteRt" #name, &e->name);
    LITERT_FUNCTIONS(FIND)
    if (known) return PISR_OK;
    return pisr_fail(error, PISR_ERROR_LITERT,
                     "%s has an ABI (%s) that pisr does not know; use the libLiteRt.so of "
                     "ai-edge-litert 2.1 or later, with ABI %d.x",
                     path, version, LITERT_ABI_MAJOR);
}

/* LiteRT 2.1.6 added both the first parameter and LiteRtCreateModelFromFd. */
static int create_model(pisr_engine *e, size_t size) {
    if (dlsym(e->library, "LiteRtCreateModelFromFd"))
        return e->CreateModelFromBuffer(e->environment, e->bytes, size, &e->model);
    int (*older)(const void *, size_t, void **);
    memcpy(&older, &e->CreateModelFromBuffer, sizeof older);
    return older(e->bytes, size, &e->model);
}

static pisr_status compile(pisr_engine *e, size_t size, const char *name, pisr_error *error) {
    const litert_environment_option settings[] = {
        {LITERT_TAG_ACCELERATORS, {LITERT_ANY_INT, LITERT_CPU}},
        {LITERT_TAG_LOG_LEVEL, {LITERT_ANY_INT, LITERT_LOG_ERRORS}},
    };
    void *signature, *tensor;
    litert_tensor_type type;
    if (e->CreateEnvironment(2, settings, &e->environment) || create_model(e, size) ||
        e->GetModelSignature(e->model, 0, &signature) ||
        e->GetSignatureInputTensorByIndex(signature, 0, &tensor) ||
        e->GetRankedTensorType(tensor, &type) || e->CreateOptions(&e->options) ||
        e->SetOptionsHardwareAccelerators(e->options, LITERT_CPU) ||
        e->CreateCompiledModel(e->environment, e->model, e->options, &e->compiled))
        return pisr_fail(error, PISR_ERROR_LITERT, "LiteRT cannot load %s; export it again", name);
    const int32_t *shape = type.layout.dimensions;
    const int taller[] = {1, abs(shape[1]) + e->info.alignment, abs(shape[2]), shape[3]};
    e->element_type = type.element_type;
    if ((type.element_type != LITERT_UINT8 && type.element_type != LITERT_INT8) ||
        e->CompiledModelResizeInputTensor(e->compiled, 0, 0, taller, 4))
        return pisr_fail(error, PISR_ERROR_MODEL,
                         "%s is float or of a fixed size; export it as int8, without --size", name);
    return PISR_OK;
}

pisr_status pisr_engine_open(const void *model, size_t size, const pisr_metadata *info,
                             const char *name, const char *litert_path, pisr_engine **engine,
                             pisr_error *error) {
    pisr_engine *e = calloc(1, sizeof *e);
    if (!e || posix_memalign(&e->bytes, LITERT_ALIGNMENT, size)) {
        free(e);
        return pisr_fail(error, PISR_ERROR_MEMORY, "out of memory for %s", name);
    }
    memcpy(e->bytes, model, size);
    e->info = *info;
    pisr_status status = load_library(e, litert_path ? litert_path : PISR_LITERT_PATH, error);
    if (!status) status = compile(e, size, name, error);
    if (status)
        pisr_engine_close(e);
    else
        *engine = e;
    return status;
}

static void free_buffers(pisr_engine *e) {
    for (int end = INPUT; end <= OUTPUT; end++) {
        if (e->buffers[end]) e->DestroyTensorBuffer(e->buffers[end]);
        free(e->memory[end]);
        e->buffers[end] = e->memory[end] = NULL;
    }
    e->width = e->height = 0;
}

static bool make_buffer(pisr_engine *e, int end, int width, int height, int channels) {
    const litert_tensor_type type = {e->element_type, {4, 0, {1, height, width, channels}, {0}}};
    /* With room to spare, since XNNPACK reads a little past the end. */
    size_t size = (size_t)width * (size_t)height * (size_t)channels + LITERT_ALIGNMENT;
    return !posix_memalign(&e->memory[end], LITERT_ALIGNMENT, size) &&
           !e->CreateTensorBufferFromHostMemory(&type, e->memory[end], size, NULL,
                                                &e->buffers[end]);
}

pisr_status pisr_engine_resize(pisr_engine *e, int width, int height, uint8_t **input,
                               uint8_t **output, pisr_error *error) {
    if (width != e->width || height != e->height) {
        const int channels = e->info.channels, scale = e->info.scale;
        const int shape[] = {1, height, width, channels};
        free_buffers(e);
        if (!make_buffer(e, INPUT, width, height, channels) ||
            !make_buffer(e, OUTPUT, width * scale, height * scale, channels))
            return pisr_fail(error, PISR_ERROR_MEMORY, "out of memory for a tile");
        if (e->CompiledModelResizeInputTensor(e->compiled, 0, 0, shape, 4))
            return pisr_fail(error, PISR_ERROR_LITERT, "LiteRT cannot take %dx%d", width, height);
        e->width = width;
        e->height = height;
    }
    *input = e->memory[INPUT];
    *output = e->memory[OUTPUT];
    return PISR_OK;
}

bool pisr_engine_is_signed(const pisr_engine *e) { return e->element_type == LITERT_INT8; }

pisr_status pisr_engine_run(pisr_engine *e, pisr_error *error) {
    int status = e->RunCompiledModel(e->compiled, 0, 1, &e->buffers[INPUT], 1, &e->buffers[OUTPUT]);
    return status ? pisr_fail(error, PISR_ERROR_LITERT, "LiteRT failed with status %d", status)
                  : PISR_OK;
}

void pisr_engine_close(pisr_engine *e) {
    if (!e) return;
    if (e->compiled) e->DestroyCompiledModel(e->compiled);
    free_buffers(e);
    if (e->options) e->DestroyOptions(e->options);
    if (e->model) e->DestroyModel(e->model);
    if (e->environment) e->DestroyEnvironment(e->environment);
    if (e->library) dlclose(e->library);
    free(e->bytes);
    free(e);
}
