/*
 * The helper makes a bundle's libraries answer to their plain names, for the bundle's own class loader alone.
 *
 * java.library.path, jna.library.path and the dynamic linker's list of names all belong to the whole process, so none of
 * them is changed. Instead, each way of opening a library by name ends in one native method, and the helper stands in
 * front of those four methods. It puts a path in place of a name that the caller's class loader has registered, and
 * passes every other call on as it is. Names.java decides what is registered. scripts/build_helper.py compiles this.
 */
#include <jni.h>

#define CLASS_PROPERTY "packager.helper.class" /* names the class whose native methods are here */
#define ASK_FOR_REGISTRY "\001packager's registry, version 1" /* no file has this name */
#define CONFLICT '!' /* an entry that starts with this is a message, and no path */
#define JNI (*env)

#ifdef _WIN32
__declspec(dllimport) int GetModuleHandleExW(unsigned flags, const void *address, void **module);
__declspec(dllimport) void *GetModuleHandleA(const char *name);
__declspec(dllimport) void *GetProcAddress(void *module, const char *name);

static void stay_loaded(void) {
    const unsigned PIN_BY_ADDRESS = 5;
    void *self;
    GetModuleHandleExW(PIN_BY_ADDRESS, (void *)stay_loaded, &self);
}

static void *function_of_jdk(const char *libjava, const char *name) {
    return GetProcAddress(GetModuleHandleA("java.dll"), name);
}
#else
struct address_info {
    const char *file;
    void *unused[3];
};
int dladdr(const void *address, struct address_info *info);
void *dlopen(const char *path, int flags);
void *dlsym(void *library, const char *name);
#define RTLD_LAZY 1

static void stay_loaded(void) {
    struct address_info self;
    if (dladdr((void *)stay_loaded, &self)) {
        dlopen(self.file, RTLD_LAZY);
    }
}

static void *function_of_jdk(const char *libjava, const char *name) {
    void *library = dlopen(libjava, RTLD_LAZY);
    return library ? dlsym(library, name) : 0;
}
#endif

/* A Map from each scope to its Map of names. A scope is a class loader, or the class of JNA or JNR that opens files. */
static jobject registry;
static jclass vm_class;
static jmethodID latest_user_loader;
static jmethodID find_native, find_native_for; /* ClassLoader.findNative, up to Java 23 and after it */
static jstring (*real_find_builtin)(JNIEnv *, jclass, jstring);
static jboolean (*real_load_raw)(JNIEnv *, jclass, jobject, jstring);

/*
 * These classes are looked up once, while the helper loads, because FindClass can fail later. In findBuiltinLib, Java 17
 * asks the class loader of whichever library is being loaded, even on another thread. In JNA's and JNR's methods, the JVM
 * asks their class loader, whose web application may have been stopped.
 */
static jclass class_loader_class, throwable_class, linkage_error, unsatisfied_link_error;

static int keep_class(JNIEnv *env, const char *name, jclass *kept) {
    jclass found = JNI->FindClass(env, name);
    *kept = found ? JNI->NewGlobalRef(env, found) : 0;
    return *kept != 0;
}

static int keep_classes(JNIEnv *env) {
    return keep_class(env, "java/lang/ClassLoader", &class_loader_class)
        && keep_class(env, "java/lang/Throwable", &throwable_class)
        && keep_class(env, "java/lang/LinkageError", &linkage_error)
        && keep_class(env, "java/lang/UnsatisfiedLinkError", &unsatisfied_link_error);
}

static jclass optional_class(JNIEnv *env, const char *name) {
    jclass found = JNI->FindClass(env, name);
    JNI->ExceptionClear(env);
    return found;
}

static jmethodID optional_static_method(JNIEnv *env, jclass owner, const char *name, const char *signature) {
    jmethodID found = owner ? JNI->GetStaticMethodID(env, owner, name, signature) : 0;
    JNI->ExceptionClear(env);
    return found;
}

/* Calls a method that returns an object. Returns null if it throws. */
static jobject call(JNIEnv *env, jobject object, const char *name, const char *signature, jobject first, jobject second) {
    jclass type = JNI->GetObjectClass(env, object);
    jobject result = JNI->CallObjectMethod(env, object, JNI->GetMethodID(env, type, name, signature), first, second);
    JNI->ExceptionClear(env);
    JNI->DeleteLocalRef(env, type);
    return result;
}

static jobject get(JNIEnv *env, jobject map, jobject key) {
    return map && key ? call(env, map, "get", "(Ljava/lang/Object;)Ljava/lang/Object;", key, 0) : 0;
}

/* Returns the entry for a name that the calling code's class loader has, or one of its parents. */
static jstring entry_for_caller(JNIEnv *env, jstring name) {
    jobject loader = JNI->CallStaticObjectMethod(env, vm_class, latest_user_loader);
    JNI->ExceptionClear(env);
    while (loader) {
        jobject names = get(env, registry, loader), entry = get(env, names, name);
        if (entry) {
            return entry;
        }
        jobject parent = call(env, loader, "getParent", "()Ljava/lang/ClassLoader;", 0, 0);
        JNI->DeleteLocalRef(env, names);
        JNI->DeleteLocalRef(env, loader);
        loader = parent;
    }
    return 0;
}

/* If the entry is the message of a conflict, this throws it and returns 1. */
static int refuses(JNIEnv *env, jstring entry, jclass error_class) {
    const char *text = JNI->GetStringUTFChars(env, entry, 0);
    if (!text) {
        return 1;
    }
    int is_conflict = text[0] == CONFLICT;
    if (is_conflict) {
        JNI->ThrowNew(env, error_class, text + 1);
    }
    JNI->ReleaseStringUTFChars(env, entry, text);
    return is_conflict;
}

static int equals(JNIEnv *env, jstring string, const char *expected) {
    const char *text = string ? JNI->GetStringUTFChars(env, string, 0) : 0, *at = text;
    if (!text) {
        return 0;
    }
    for (; *at && *at == *expected; at++) {
        expected++;
    }
    int is_equal = *at == *expected;
    JNI->ReleaseStringUTFChars(env, string, text);
    return is_equal;
}

/* System.load and System.loadLibrary both pass on a file's name alone, so only the stack tells them apart. */
static int is_called_by_name(JNIEnv *env) {
    jobject here = JNI->NewObject(env, throwable_class, JNI->GetMethodID(env, throwable_class, "<init>", "()V"));
    JNI->ExceptionClear(env);
    jobjectArray frames = here ? call(env, here, "getStackTrace", "()[Ljava/lang/StackTraceElement;", 0, 0) : 0;
    for (jsize index = 0; frames && index < JNI->GetArrayLength(env, frames); index++) {
        JNI->PushLocalFrame(env, 4);
        jobject frame = JNI->GetObjectArrayElement(env, frames, index);
        int is_runtime = equals(env, call(env, frame, "getClassName", "()Ljava/lang/String;", 0, 0), "java.lang.Runtime");
        int is_by_name = equals(env, call(env, frame, "getMethodName", "()Ljava/lang/String;", 0, 0), "loadLibrary0");
        JNI->PopLocalFrame(env, 0);
        if (is_runtime) {
            return is_by_name;
        }
    }
    return 0;
}

/*
 * For System.loadLibrary. The JDK asks this whether a file is linked into the JVM, and looks the answer up among the
 * libraries that the class loader has loaded. The bundle's library is among those, under its path.
 */
static jobject find_builtin(JNIEnv *env, jclass owner, jstring file_name) {
    if (equals(env, file_name, ASK_FOR_REGISTRY)) {
        return JNI->NewLocalRef(env, registry);
    }
    jstring entry = entry_for_caller(env, file_name);
    if (entry && is_called_by_name(env)) {
        return refuses(env, entry, unsatisfied_link_error) ? 0 : entry;
    }
    return real_find_builtin(env, owner, file_name);
}

/* For java.lang.foreign's SymbolLookup.libraryLookup. */
static jboolean load_raw(JNIEnv *env, jclass owner, jobject library, jstring name) {
    jstring entry = entry_for_caller(env, name);
    if (entry && refuses(env, entry, unsatisfied_link_error)) {
        return JNI_FALSE;
    }
    return real_load_raw(env, owner, library, entry ? entry : name);
}

/* After an UnsatisfiedLinkError, JNA and JNR would go on to the machine's own copy. So a conflict is a LinkageError. */
static jlong open_for_binding(JNIEnv *env, jclass owner, jstring name, jint flags, const char *symbol) {
    jobject names = get(env, registry, owner), entry = get(env, names, name);
    if (entry && refuses(env, entry, linkage_error)) {
        return 0;
    }
    if (entry) { /* Names.java must know that the binding now remembers this file */
        call(env, names, "put", "(Ljava/lang/Object;Ljava/lang/Object;)Ljava/lang/Object;", entry, entry);
    }
    jobject loader = call(env, owner, "getClassLoader", "()Ljava/lang/ClassLoader;", 0, 0);
    jstring wanted = JNI->NewStringUTF(env, symbol);
    jlong address = find_native
        ? JNI->CallStaticLongMethod(env, class_loader_class, find_native, loader, wanted)
        : JNI->CallStaticLongMethod(env, class_loader_class, find_native_for, loader, owner, wanted, wanted);
    if (JNI->ExceptionCheck(env)) {
        return 0;
    }
    if (!address) {
        JNI->ThrowNew(env, unsatisfied_link_error, symbol);
        return 0;
    }
    return ((jlong(*)(JNIEnv *, jclass, jstring, jint))address)(env, owner, entry ? entry : name, flags);
}

static jlong open_for_jna(JNIEnv *env, jclass owner, jstring name, jint flags) {
    return open_for_binding(env, owner, name, flags, "Java_com_sun_jna_Native_open");
}

static jlong open_for_jnr(JNIEnv *env, jclass owner, jstring name, jint flags) {
    return open_for_binding(env, owner, name, flags, "Java_com_kenai_jffi_Foreign_dlopen");
}

static int bind(JNIEnv *env, jclass owner, const char *name, const char *signature, void *function) {
    JNINativeMethod method = {(char *)name, (char *)signature, function};
    int is_bound = owner && JNI->RegisterNatives(env, owner, &method, 1) == JNI_OK;
    JNI->ExceptionClear(env);
    return is_bound;
}

static void find_callers_loader(JNIEnv *env) {
    const char *const signature = "()Ljava/lang/ClassLoader;";
    jclass found = optional_class(env, "jdk/internal/misc/VM");
    found = found ? found : optional_class(env, "sun/misc/VM"); /* Java 8 */
    latest_user_loader = optional_static_method(env, found, "latestUserDefinedLoader", signature);
    vm_class = found ? JNI->NewGlobalRef(env, found) : 0;
}

/* Another bundle's helper may stand in front of the JDK's methods already. Then this one takes its registry. */
static void stand_before_jdk(JNIEnv *env, jobject new_registry, const char *libjava) {
    const char *const signature = "(Ljava/lang/String;)Ljava/lang/String;";
    const char *symbol = "Java_jdk_internal_loader_NativeLibraries_findBuiltinLib";
    jclass owner = optional_class(env, "jdk/internal/loader/NativeLibraries");
    if (!owner) { /* up to Java 14 */
        symbol = "Java_java_lang_ClassLoader_findBuiltinLib";
        owner = class_loader_class;
    }
    jmethodID method = optional_static_method(env, owner, "findBuiltinLib", signature);
    jobject earlier = method ? JNI->CallStaticObjectMethod(env, owner, method, JNI->NewStringUTF(env, ASK_FOR_REGISTRY)) : 0;
    JNI->ExceptionClear(env);
    registry = JNI->NewGlobalRef(env, earlier ? earlier : new_registry);
    if (earlier) {
        return;
    }
    find_callers_loader(env);
    real_find_builtin = function_of_jdk(libjava, symbol);
    if (!latest_user_loader || !real_find_builtin || !bind(env, owner, "findBuiltinLib", signature, find_builtin)) {
        registry = 0;
        return;
    }
    real_load_raw = function_of_jdk(libjava, "Java_jdk_internal_loader_RawNativeLibraries_load0");
    if (real_load_raw) {
        bind(env, optional_class(env, "jdk/internal/loader/RawNativeLibraries"), "load0",
             "(Ljdk/internal/loader/RawNativeLibraries$RawNativeLibraryImpl;Ljava/lang/String;)Z", load_raw);
    }
}

/* Names.registry(). Returns null on a JVM that is built in another way. */
static jobject names_registry(JNIEnv *env, jclass names) {
    return JNI->NewLocalRef(env, registry);
}

/* Names.standBefore(binding). It does not initialise that class. */
static void names_stand_before(JNIEnv *env, jclass names, jclass binding) {
    find_native = optional_static_method(
        env, class_loader_class, "findNative", "(Ljava/lang/ClassLoader;Ljava/lang/String;)J");
    find_native_for = optional_static_method(
        env, class_loader_class, "findNative", "(Ljava/lang/ClassLoader;Ljava/lang/Class;Ljava/lang/String;Ljava/lang/String;)J");
    if ((find_native || find_native_for) && !bind(env, binding, "open", "(Ljava/lang/String;I)J", open_for_jna)) {
        bind(env, binding, "dlopen", "(Ljava/lang/String;I)J", open_for_jnr);
    }
}

static jobject static_field(JNIEnv *env, jclass owner, const char *name, const char *type) {
    return JNI->GetStaticObjectField(env, owner, JNI->GetStaticFieldID(env, owner, name, type));
}

/* The loader's package differs between products, so a property names its class. Without that, this does nothing. */
JNIEXPORT jint JNI_OnLoad(JavaVM *vm, void *reserved) {
    JNIEnv *env;
    (*vm)->GetEnv(vm, (void **)&env, JNI_VERSION_1_6);
    JNI->EnsureLocalCapacity(env, 32);
    jclass system = JNI->FindClass(env, "java/lang/System");
    jmethodID clear = JNI->GetStaticMethodID(env, system, "clearProperty", "(Ljava/lang/String;)Ljava/lang/String;");
    jstring class_name = JNI->CallStaticObjectMethod(env, system, clear, JNI->NewStringUTF(env, CLASS_PROPERTY));
    if (JNI->ExceptionCheck(env) || !class_name) {
        return JNI_VERSION_1_6;
    }
    const char *name = JNI->GetStringUTFChars(env, class_name, 0);
    jclass names = JNI->FindClass(env, name);
    JNI->ReleaseStringUTFChars(env, class_name, name);
    if (!names) {
        return JNI_ERR;
    }
    if (!registry) {
        if (!keep_classes(env)) {
            return JNI_ERR;
        }
        stay_loaded(); /* the methods that are bound to it outlive its class loader */
        jbyteArray libjava = static_field(env, names, "LIBJAVA", "[B");
        jbyte *path = JNI->GetByteArrayElements(env, libjava, 0);
        stand_before_jdk(env, static_field(env, names, "NEW_REGISTRY", "Ljava/util/Map;"), (const char *)path);
        JNI->ReleaseByteArrayElements(env, libjava, path, JNI_ABORT);
    }
    bind(env, names, "registry", "()Ljava/util/Map;", names_registry);
    bind(env, names, "standBefore", "(Ljava/lang/Class;)V", names_stand_before);
    return JNI_VERSION_1_6;
}
