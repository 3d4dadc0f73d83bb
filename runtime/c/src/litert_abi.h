/* The part of LiteRT's C API that pisr calls. The wheels ship the library without headers. */
#ifndef PISR_LITERT_ABI_H
#define PISR_LITERT_ABI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Within a major version, later minor ones only add. Releases before 2.4 state no version. */
enum { LITERT_ABI_MAJOR = 1 };
enum { LITERT_CPU = 1, LITERT_ANY_INT = 2, LITERT_ALIGNMENT = 64 };
enum { LITERT_UINT8 = 3, LITERT_INT8 = 9 };
enum { LITERT_TAG_ACCELERATORS = 24, LITERT_TAG_LOG_LEVEL = 25, LITERT_LOG_ERRORS = 3 };

typedef struct {
    unsigned rank : 7, has_strides : 1;
    int32_t dimensions[8];
    uint32_t strides[8];
} litert_layout;

typedef struct {
    int element_type;
    litert_layout layout;
} litert_tensor_type;

typedef struct {
    int tag;
    struct {
        int type;
        int64_t integer;
    } value;
} litert_environment_option;

/* X(result, name, parameters). Handles are void *, and an int result is 0 on success. */
#define LITERT_FUNCTIONS(X)                                                                    \
    X(int, CreateEnvironment, (int, const litert_environment_option *, void **))               \
    X(int, CreateModelFromBuffer, (void *, const void *, size_t, void **))                     \
    X(int, GetModelSignature, (void *, size_t, void **))                                       \
    X(int, GetSignatureInputTensorByIndex, (void *, size_t, void **))                          \
    X(int, GetRankedTensorType, (void *, litert_tensor_type *))                                \
    X(int, CreateOptions, (void **))                                                           \
    X(int, SetOptionsHardwareAccelerators, (void *, int))                                      \
    X(int, CreateCompiledModel, (void *, void *, void *, void **))                             \
    X(int, CompiledModelResizeInputTensor, (void *, size_t, size_t, const int *, size_t))      \
    X(int, CreateTensorBufferFromHostMemory,                                                   \
      (const litert_tensor_type *, void *, size_t, void (*)(void *), void **))                 \
    X(int, RunCompiledModel, (void *, size_t, size_t, void **, size_t, void **))               \
    X(void, DestroyTensorBuffer, (void *))                                                     \
    X(void, DestroyCompiledModel, (void *))                                                    \
    X(void, DestroyOptions, (void *))                                                          \
    X(void, DestroyModel, (void *))                                                            \
    X(void, DestroyEnvironment, (void *))

#endif
