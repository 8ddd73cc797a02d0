/* The native half of com.acme.Squash. It needs zstd and OpenMP, neither of which a clean machine has. */
#include <jni.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

enum { BLOCK_SIZE = 1 << 16, LEVEL = 3 };

static jclass failure_class;

JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM *vm, void *reserved) {
    JNIEnv *env;
    if ((*vm)->GetEnv(vm, (void **)&env, JNI_VERSION_1_8) != JNI_OK) {
        return JNI_ERR;
    }
    jclass found = (*env)->FindClass(env, "com/acme/Squash$Failure");
    if (!found) {
        return JNI_ERR;
    }
    /* A weak reference, so that the class loader, and this library with it, can be collected. */
    failure_class = (*env)->NewWeakGlobalRef(env, found);
    return JNI_VERSION_1_8;
}

static jbyteArray fail(JNIEnv *env, const char *reason) {
    (*env)->ThrowNew(env, failure_class, reason);
    return NULL;
}

static jbyteArray new_array(JNIEnv *env, const char *bytes, size_t size) {
    jbyteArray array = (*env)->NewByteArray(env, (jsize)size);
    if (array) {
        (*env)->SetByteArrayRegion(env, array, 0, (jsize)size, (const jbyte *)bytes);
    }
    return array;
}

/* Each block becomes a frame of its own, so the blocks can be compressed on every core. */
JNIEXPORT jbyteArray JNICALL Java_com_acme_Squash_compress(JNIEnv *env, jclass owner, jbyteArray data) {
    size_t size = (*env)->GetArrayLength(env, data);
    int count = size / BLOCK_SIZE + 1;
    size_t room = ZSTD_compressBound(BLOCK_SIZE);
    char *frames = malloc(count * room);
    size_t *sizes = malloc(count * sizeof *sizes);
    jbyte *bytes = frames && sizes ? (*env)->GetByteArrayElements(env, data, NULL) : NULL;
    if (!bytes) {
        free(frames);
        free(sizes);
        return fail(env, "out of memory");
    }

#pragma omp parallel for
    for (int i = 0; i < count; i++) {
        size_t start = (size_t)i * BLOCK_SIZE;
        size_t length = i == count - 1 ? size - start : BLOCK_SIZE;
        sizes[i] = ZSTD_compress(frames + i * room, room, bytes + start, length, LEVEL);
    }
    (*env)->ReleaseByteArrayElements(env, data, bytes, JNI_ABORT);

    const char *error = NULL;
    size_t total = 0;
    for (int i = 0; i < count && !error; i++) {
        if (ZSTD_isError(sizes[i])) {
            error = ZSTD_getErrorName(sizes[i]);
        } else {
            memmove(frames + total, frames + i * room, sizes[i]);
            total += sizes[i];
        }
    }
    jbyteArray result = error ? fail(env, error) : new_array(env, frames, total);
    free(frames);
    free(sizes);
    return result;
}

JNIEXPORT jbyteArray JNICALL Java_com_acme_Squash_expand(JNIEnv *env, jclass owner, jbyteArray frames, jint limit) {
    char *data = limit < 0 ? NULL : malloc((size_t)limit + 1);
    jbyte *bytes = data ? (*env)->GetByteArrayElements(env, frames, NULL) : NULL;
    if (!bytes) {
        free(data);
        return fail(env, "the limit is negative, or too large for the memory");
    }
    size_t size = ZSTD_decompress(data, limit, bytes, (*env)->GetArrayLength(env, frames));
    (*env)->ReleaseByteArrayElements(env, frames, bytes, JNI_ABORT);
    jbyteArray result = ZSTD_isError(size) ? fail(env, ZSTD_getErrorName(size)) : new_array(env, data, size);
    free(data);
    return result;
}
