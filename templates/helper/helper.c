/*
 * The helper of a whole package. It does the two things that Java code cannot do, at the moment when it is loaded:
 * it sets environment variables for native code, and adds a folder to those that System.loadLibrary searches.
 *
 * It has no native methods, so a loader in any Java package can use it. It takes its task from two system properties,
 * and clears each one that it has dealt with. scripts/build_helper.py compiles this file, with no headers.
 */

#define VARIABLES "packager.helper.variables" /* each is NAME=VALUE and a NUL character */
#define FOLDER "packager.helper.folder"
#define JNI_VERSION_1_6 0x10006

typedef void *Object;
typedef void *const *const *Env; /* JNIEnv and JavaVM both point to a table of functions */

/* The functions of those tables, by the positions that the JNI specification gives them. */
#define JNI(position, result, ...) ((result(*)(Env, __VA_ARGS__))(*env)[position])
#define GetEnv JNI(6, int, Env *, int)
#define FindClass JNI(6, Object, const char *)
#define GetMethodID JNI(33, void *, Object, const char *, const char *)
#define CallObjectMethod JNI(34, Object, Object, void *, ...)
#define GetStaticMethodID JNI(113, void *, Object, const char *, const char *)
#define CallStaticObjectMethod JNI(114, Object, Object, void *, ...)
#define GetStaticFieldID JNI(144, void *, Object, const char *, const char *)
#define GetStaticObjectField JNI(145, Object, Object, void *)
#define SetStaticObjectField JNI(154, void, Object, void *, Object)
#define NewStringUTF JNI(167, Object, const char *)
#define GetArrayLength JNI(171, int, Object)
#define NewObjectArray JNI(172, Object, int, Object, Object)
#define GetObjectArrayElement JNI(173, Object, Object, int)
#define SetObjectArrayElement JNI(174, void, Object, int, Object)
#define GetByteArrayElements JNI(184, void *, Object, void *)
#define ReleaseByteArrayElements JNI(192, void, Object, void *, int)
#define ExceptionClear ((void (*)(Env))(*env)[17])
#define JNI_ABORT 2

#ifdef _WIN32
#define EXPORTED __declspec(dllexport)
#define ENCODING "UTF-16LE"
typedef unsigned short Character;

__declspec(dllimport) int SetEnvironmentVariableW(const Character *name, const Character *value);
__declspec(dllimport) void *GetModuleHandleA(const char *name);
__declspec(dllimport) void *GetProcAddress(void *module, const char *name);

/* Each C library copies the variables when it is loaded, so those that are loaded already must be told. */
static void set_in_c_library(const char *dll, const Character *name, const Character *value) {
    void *module = GetModuleHandleA(dll);
    int (*set)(const Character *, const Character *) = module ? GetProcAddress(module, "_wputenv_s") : 0;
    if (set) {
        set(name, value);
    }
}

static void set_variable(const Character *name, const Character *value) {
    SetEnvironmentVariableW(name, value);
    set_in_c_library("ucrtbase.dll", name, value);
    set_in_c_library("msvcrt.dll", name, value);
}
#else
#define EXPORTED __attribute__((visibility("default")))
#define ENCODING "UTF-8"
typedef char Character;

int setenv(const char *name, const char *value, int overwrite);

static void set_variable(const Character *name, const Character *value) {
    setenv(name, value, 0);
}
#endif

/* Calls System.getProperty or System.clearProperty. */
static Object property(Env env, const char *method, const char *name) {
    Object system = FindClass(env, "java/lang/System");
    void *id = GetStaticMethodID(env, system, method, "(Ljava/lang/String;)Ljava/lang/String;");
    Object value = CallStaticObjectMethod(env, system, id, NewStringUTF(env, name));
    ExceptionClear(env);
    return value;
}

static void set_variables(Env env, Object text) {
    void *get_bytes = GetMethodID(env, FindClass(env, "java/lang/String"), "getBytes", "(Ljava/lang/String;)[B");
    Object bytes = CallObjectMethod(env, text, get_bytes, NewStringUTF(env, ENCODING));
    ExceptionClear(env);
    Character *start = GetByteArrayElements(env, bytes, 0), *name = start, *value = 0;
    Character *end = start + GetArrayLength(env, bytes) / sizeof(Character);
    for (Character *at = start; at < end; at++) {
        if (*at == '=' && !value) {
            *at = 0;
            value = at + 1;
        } else if (*at == 0 && value) {
            set_variable(name, value);
            name = at + 1;
            value = 0;
        }
    }
    ReleaseByteArrayElements(env, bytes, start, JNI_ABORT);
}

/* Returns 0 if this JDK does not keep java.library.path in that field. */
static int put_first(Env env, Object folder, const char *class_name, const char *field_name) {
    Object owner = FindClass(env, class_name);
    void *field = owner ? GetStaticFieldID(env, owner, field_name, "[Ljava/lang/String;") : 0;
    Object old = field ? GetStaticObjectField(env, owner, field) : 0;
    ExceptionClear(env);
    if (!old) {
        return 0;
    }
    int count = GetArrayLength(env, old);
    Object folders = NewObjectArray(env, count + 1, FindClass(env, "java/lang/String"), folder);
    for (int index = 0; index < count; index++) {
        SetObjectArrayElement(env, folders, index + 1, GetObjectArrayElement(env, old, index));
    }
    SetStaticObjectField(env, owner, field, folders);
    return 1;
}

static int add_library_folder(Env env, Object folder) {
    return put_first(env, folder, "jdk/internal/loader/LibraryPaths", "USER_PATHS")
        || put_first(env, folder, "jdk/internal/loader/NativeLibraries$LibraryPaths", "USER_PATHS")
        || put_first(env, folder, "java/lang/ClassLoader", "usr_paths"); /* up to Java 14 */
}

EXPORTED int JNI_OnLoad(Env vm, void *reserved) {
    Env env = vm;
    GetEnv(vm, &env, JNI_VERSION_1_6);
    Object variables = property(env, "clearProperty", VARIABLES), folder = property(env, "getProperty", FOLDER);
    if (variables) {
        set_variables(env, variables);
    }
    if (folder && add_library_folder(env, folder)) {
        property(env, "clearProperty", FOLDER);
    }
    return JNI_VERSION_1_6;
}
