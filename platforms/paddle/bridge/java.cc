#include "java.h"

namespace {
// Frees the local references that were made in its scope. A JVM promises room for 16 only.
class LocalFrame {
  public:
    explicit LocalFrame(Java java) : java_(java) { java.checked(java->PushLocalFrame(8)); }
    ~LocalFrame() { java_->PopLocalFrame(nullptr); }

  private:
    Java java_;
};

// JNI's own conversion would need valid UTF-8, which Paddle's messages do not promise. Returns null if Java throws.
jstring decoded(JNIEnv *env, const char *chars, size_t size) {
    if (env->PushLocalFrame(4) != JNI_OK) {
        return nullptr;
    }
    jobject string = nullptr;
    jclass type = env->FindClass("java/lang/String");
    jstring charset = env->NewStringUTF("UTF-8");
    if (jbyteArray bytes = charset ? env->NewByteArray(jsize(size)) : nullptr) {
        env->SetByteArrayRegion(bytes, 0, jsize(size), reinterpret_cast<const jbyte *>(chars));
        string = env->NewObject(type, env->GetMethodID(type, "<init>", "([BLjava/lang/String;)V"), bytes, charset);
    }
    return static_cast<jstring>(env->PopLocalFrame(string));
}
}

Text Java::encoded(jstring string, const char *charset) const {
    if (!string) {
        return {};
    }
    LocalFrame frame(*this);
    jmethodID get_bytes = env_->GetMethodID(env_->GetObjectClass(string), "getBytes", "(Ljava/lang/String;)[B");
    auto bytes = static_cast<jbyteArray>(checked(env_->CallObjectMethod(string, get_bytes, to_java(charset))));
    size_t size = env_->GetArrayLength(bytes);
    return Text(static_cast<const char *>(Pinned(*this, bytes).data()), size);
}

Text Java::text(jstring string) const {
    return encoded(string, "UTF-8");
}

Text Java::path(jstring string) const {
    Text charset = property("sun.jnu.encoding");
    return encoded(string, charset.size() ? charset.chars() : "UTF-8");
}

Text Java::property(const char *name) const {
    LocalFrame frame(*this);
    jclass system = env_->FindClass("java/lang/System");
    jmethodID get = env_->GetStaticMethodID(system, "getProperty", "(Ljava/lang/String;)Ljava/lang/String;");
    return text(static_cast<jstring>(checked(env_->CallStaticObjectMethod(system, get, to_java(name)))));
}

Array<int> Java::ints(jintArray array) const {
    Array<int> numbers(env_->GetArrayLength(array));
    env_->GetIntArrayRegion(array, 0, jsize(numbers.size()), numbers.begin());
    return numbers;
}

Lod Java::lod(jobjectArray levels) const {
    Lod result(levels ? env_->GetArrayLength(levels) : 0);
    for (size_t index = 0; index < result.size(); index++) {
        LocalFrame frame(*this);
        auto level = static_cast<jlongArray>(checked(env_->GetObjectArrayElement(levels, jsize(index))));
        result[index] = Array<size_t>(level ? env_->GetArrayLength(level) : 0);
        if (level) {
            env_->GetLongArrayRegion(level, 0, jsize(result[index].size()), reinterpret_cast<jlong *>(result[index].begin()));
        }
    }
    return checked(moved(result));
}

jstring Java::to_java(const Text &text) const {
    return checked(decoded(env_, text.chars(), text.size()));
}

jobjectArray Java::to_java(const Array<Text> &texts) const {
    jobjectArray array = checked(env_->NewObjectArray(jsize(texts.size()), env_->FindClass("java/lang/String"), nullptr));
    for (size_t index = 0; index < texts.size(); index++) {
        LocalFrame frame(*this);
        env_->SetObjectArrayElement(array, jsize(index), to_java(texts[index]));
    }
    return checked(array);
}

jintArray Java::to_java(const Array<int> &numbers) const {
    jintArray array = checked(env_->NewIntArray(jsize(numbers.size())));
    env_->SetIntArrayRegion(array, 0, jsize(numbers.size()), numbers.begin());
    return checked(array);
}

jobjectArray Java::to_java(const Lod &lod) const {
    jobjectArray levels = checked(env_->NewObjectArray(jsize(lod.size()), env_->FindClass("[J"), nullptr));
    for (size_t index = 0; index < lod.size(); index++) {
        LocalFrame frame(*this);
        jlongArray level = checked(env_->NewLongArray(jsize(lod[index].size())));
        env_->SetLongArrayRegion(level, 0, jsize(lod[index].size()), reinterpret_cast<jlong *>(lod[index].begin()));
        env_->SetObjectArrayElement(checked(levels), jsize(index), level);
    }
    return checked(levels);
}

void Java::print_warning(const Text &message) const {
    LocalFrame frame(*this);
    jclass system = env_->FindClass("java/lang/System");
    jobject stream = env_->GetStaticObjectField(system, env_->GetStaticFieldID(system, "err", "Ljava/io/PrintStream;"));
    if (stream) {
        jmethodID print = env_->GetMethodID(env_->GetObjectClass(stream), "println", "(Ljava/lang/String;)V");
        env_->CallVoidMethod(stream, print, to_java(joined("WARNING: ", message)));
    }
    checked(stream);
}

void Java::throw_new(const char *class_name, const char *message) const {
    while (*message == '\n' || *message == ' ') {
        message++;
    }
    jclass type = env_->ExceptionCheck() ? nullptr : env_->FindClass(class_name);
    jstring text = type ? decoded(env_, message, strlen(message)) : nullptr;
    jmethodID constructor = text ? env_->GetMethodID(type, "<init>", "(Ljava/lang/String;)V") : nullptr;
    if (jobject exception = constructor ? env_->NewObject(type, constructor, text) : nullptr) {
        env_->Throw(static_cast<jthrowable>(exception));
    }
}

// An interned string is one monitor for all class loaders, and so for all copies of the bridge.
PaddleLock::PaddleLock(Java java) : java_(java) {
    jstring name = java.to_java("dev.packager.paddle.lock");
    jmethodID intern = java->GetMethodID(java->GetObjectClass(name), "intern", "()Ljava/lang/String;");
    monitor_ = java.checked(java->CallObjectMethod(name, intern));
    java->MonitorEnter(monitor_);
}

PaddleLock::~PaddleLock() {
    java_->MonitorExit(monitor_);
}
