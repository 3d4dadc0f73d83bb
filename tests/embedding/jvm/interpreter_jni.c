/* The native half of the JVM's Interpreter, on the C library's engine. */
#include <jni.h>
#include <stdlib.h>

#include "engine.h"

#define METHOD(result, name) JNIEXPORT result JNICALL Java_org_tensorflow_lite_Interpreter_##name

typedef struct {
    pisr_engine *engine;
    pisr_metadata model;
} loaded;

static int thrown(JNIEnv *env, pisr_status status, const pisr_error *error) {
    if (status)
        (*env)->ThrowNew(env, (*env)->FindClass(env, "java/lang/IllegalArgumentException"),
                         error->message);
    return status;
}

METHOD(jlong, open)(JNIEnv *env, jclass type, jobject buffer) {
    const void *bytes = (*env)->GetDirectBufferAddress(env, buffer);
    size_t size = (size_t)(*env)->GetDirectBufferCapacity(env, buffer);
    loaded *self = calloc(1, sizeof *self);
    pisr_error error;
    if (!thrown(env, pisr_read_metadata(bytes, size, "the model", &self->model, &error), &error))
        thrown(env, pisr_engine_open(bytes, size, &self->model, "the model", NULL, &self->engine,
                                     &error), &error);
    return (jlong)self;
}

METHOD(jboolean, isSigned)(JNIEnv *env, jclass type, jlong handle) {
    return pisr_engine_is_signed(((loaded *)handle)->engine);
}

METHOD(void, resize)(JNIEnv *env, jclass type, jlong handle, jint width, jint height,
                     jobjectArray ends) {
    loaded *self = (loaded *)handle;
    int scale = self->model.scale;
    jlong size = (jlong)width * height * self->model.channels;
    uint8_t *in, *out;
    pisr_error error;
    pisr_status status = pisr_engine_resize(self->engine, width, height, &in, &out, &error);
    if (thrown(env, status, &error)) return;
    (*env)->SetObjectArrayElement(env, ends, 0, (*env)->NewDirectByteBuffer(env, in, size));
    (*env)->SetObjectArrayElement(env, ends, 1,
                                  (*env)->NewDirectByteBuffer(env, out, size * scale * scale));
}

METHOD(void, run)(JNIEnv *env, jclass type, jlong handle) {
    pisr_error error;
    thrown(env, pisr_engine_run(((loaded *)handle)->engine, &error), &error);
}

METHOD(void, close)(JNIEnv *env, jclass type, jlong handle) {
    if (handle) pisr_engine_close(((loaded *)handle)->engine);
    free((loaded *)handle);
}
