/* The native half of com.acme.Squash. It needs zstd, which a clean machine lacks. */
#include <jni.h>
#include <stdlib.h>
#include <zstd.h>

enum { LEVEL = 3 };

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

JNIEXPORT jbyteArray JNICALL Java_com_acme_Squash_compress(JNIEnv *env, jclass owner, jbyteArray data) {
    size_t length = (*env)->GetArrayLength(env, data);
    size_t room = ZSTD_compressBound(length);
    char *frame = malloc(room);
    jbyte *bytes = frame ? (*env)->GetByteArrayElements(env, data, NULL) : NULL;
    if (!bytes) {
        free(frame);
        return fail(env, "out of memory");
    }
    size_t size = ZSTD_compress(frame, room, bytes, length, LEVEL);
    (*env)->ReleaseByteArrayElements(env, data, bytes, JNI_ABORT);
    jbyteArray result = ZSTD_isError(size) ? fail(env, ZSTD_getErrorName(size)) : new_array(env, frame, size);
    free(frame);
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
