// Converts between Java's values and the bridge's, and turns every C++ exception into a Java one.
#pragma once
#include <jni.h>

#include "support.h"

// Levels of offsets, which divide a tensor into sequences of unequal lengths. Paddle calls them its LoD.
using Lod = Array<Array<size_t>>;

// It ends the native method, and leaves the Java exception as it is.
struct JavaHasThrown {};

class Java {
  public:
    explicit Java(JNIEnv *env) : env_(env) {}
    JNIEnv *operator->() const { return env_; }

    // Passes on the result of a JNI function, unless that has thrown.
    template <class T> T checked(T result) const {
        if (env_->ExceptionCheck()) {
            throw JavaHasThrown{};
        }
        return result;
    }

    Text text(jstring string) const;  // in UTF-8. Null gives an empty text
    Text path(jstring string) const;  // in the encoding that the OS's functions take
    Text property(const char *name) const;
    Array<int> ints(jintArray array) const;
    Lod lod(jobjectArray levels) const;

    jstring to_java(const Text &text) const;
    jobjectArray to_java(const Array<Text> &texts) const;
    jintArray to_java(const Array<int> &numbers) const;
    jobjectArray to_java(const Lod &lod) const;

    void print_warning(const Text &message) const;
    void throw_new(const char *class_name, const char *message) const;

  private:
    Text encoded(jstring string, const char *charset) const;

    JNIEnv *env_;
};

// Runs the body of a native method. An exception that left it would end the JVM.
template <class Body> auto guarded(JNIEnv *env, const char *exception_class, Body body) {
    Java java(env);
    using Result = decltype(body(java));
    try {
        return body(java);
    } catch (const JavaHasThrown &) {
    } catch (const Failure &failure) {
        java.throw_new(exception_class, failure.message.size() ? failure.message.chars() : "There is no memory left.");
    } catch (const std::exception &error) {
        java.throw_new(exception_class, error.what());
    } catch (...) {
        java.throw_new(exception_class, "Paddle failed, and gave no reason.");
    }
    return Result();
}

// Paddle's own state is not safe while two threads load, copy or destroy predictors. Running them needs no lock.
class PaddleLock {
  public:
    explicit PaddleLock(Java java);
    ~PaddleLock();

  private:
    Java java_;
    jobject monitor_;
};

// Keeps a Java array in place while it is copied. No JNI function may be called meanwhile.
class Pinned {
  public:
    Pinned(Java java, jarray array) : java_(java), array_(array), data_(java->GetPrimitiveArrayCritical(array, nullptr)) {
        if (!data_) {
            fail_for_lack_of_memory();
        }
    }
    ~Pinned() { java_->ReleasePrimitiveArrayCritical(array_, data_, 0); }
    void *data() const { return data_; }

  private:
    Java java_;
    jarray array_;
    void *data_;
};

template <class T> jlong to_handle(Owned<T> object) {
    return reinterpret_cast<jlong>(object.release());
}

template <class T> T &from_handle(jlong handle) {
    return *reinterpret_cast<T *>(handle);
}
