// The native methods of dev.packager.paddle.Bridge. That class has checked the arguments.
#include "predictor.h"

#define NATIVE(result, name, ...) \
    extern "C" JNIEXPORT result Java_dev_packager_paddle_Bridge_##name(JNIEnv *env, jclass, ##__VA_ARGS__)

namespace {
constexpr const char *EXCEPTION = "dev/packager/paddle/PaddleException";

Session &session_of(jlong predictor) {
    return from_handle<Predictor>(predictor).session();
}
}

NATIVE(jstring, open, jstring main_library) {
    return guarded(env, EXCEPTION, [&](Java java) {
        open_paddle(java.path(main_library).chars());
        return java.to_java(call<CppString>(VERSION).text());
    });
}

NATIVE(jlong, create, jstring program, jstring parameters, jint onednn, jint threads, jint gpu, jboolean is_quiet) {
    return guarded(env, EXCEPTION, [&](Java java) {
        Settings settings{java.path(program), java.path(parameters), OneDnn(onednn), threads, gpu, bool(is_quiet)};
        return to_handle(Owned<Predictor>::make(java, settings));
    });
}

NATIVE(jlong, copy, jlong predictor) {
    return guarded(env, EXCEPTION, [&](Java java) {
        return to_handle(Owned<Predictor>::make(java, from_handle<Predictor>(predictor)));
    });
}

NATIVE(void, destroy, jlong predictor) {
    guarded(env, EXCEPTION, [&](Java java) { Predictor::destroy(java, predictor); });
}

NATIVE(jobjectArray, inputNames, jlong predictor) {
    return guarded(env, EXCEPTION, [&](Java java) { return java.to_java(session_of(predictor).input_names); });
}

NATIVE(jobjectArray, outputNames, jlong predictor) {
    return guarded(env, EXCEPTION, [&](Java java) { return java.to_java(session_of(predictor).output_names); });
}

NATIVE(jboolean, usesOneDnn, jlong predictor) {
    return session_of(predictor).uses_onednn;
}

NATIVE(void, run, jlong predictor, jintArray types, jobjectArray shapes, jobjectArray lods, jobjectArray elements) {
    guarded(env, EXCEPTION, [&](Java java) {
        constexpr int REFERENCES_FOR_EACH = 3, FOR_THE_REST = 16;
        Array<int> numbers = java.ints(types);
        Array<Input> inputs(numbers.size());
        java.checked(java->EnsureLocalCapacity(REFERENCES_FOR_EACH * jint(inputs.size()) + FOR_THE_REST));
        for (jsize index = 0; index < jsize(inputs.size()); index++) {
            auto shape = static_cast<jintArray>(java.checked(java->GetObjectArrayElement(shapes, index)));
            auto lod = static_cast<jobjectArray>(java.checked(java->GetObjectArrayElement(lods, index)));
            inputs[index].layout = {numbers[index], java.ints(shape), java.lod(lod)};
            inputs[index].array = static_cast<jarray>(java.checked(java->GetObjectArrayElement(elements, index)));
        }
        from_handle<Predictor>(predictor).run(java, inputs);
    });
}

// Returns the number of the output's type, and then its shape.
NATIVE(jintArray, describeOutput, jlong predictor, jint index) {
    return guarded(env, EXCEPTION, [&](Java java) {
        Layout layout = session_of(predictor).layout_of_output(index);
        layout.bytes();  // checks the type and the shape
        Array<int> numbers(&layout.type, 1);
        for (int size : layout.shape) {
            numbers.append(size);
        }
        return java.to_java(numbers);
    });
}

// Fills the array, which has the output's size, and returns the output's LoD.
NATIVE(jobjectArray, readOutput, jlong predictor, jint index, jarray elements) {
    return guarded(env, EXCEPTION, [&](Java java) {
        Layout layout = session_of(predictor).layout_of_output(index);
        if (layout.bytes()) {
            session_of(predictor).copy_output(index, layout.type, Pinned(java, elements).data());
        }
        return java.to_java(layout.lod);
    });
}
