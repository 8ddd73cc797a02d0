// The native methods of ai.djl.paddlepaddle.jni.PaddleLibrary, in DJL 0.20 to 0.27.
#include "predictor.h"

#define NATIVE(result, name, ...) \
    extern "C" JNIEXPORT result Java_ai_djl_paddlepaddle_jni_PaddleLibrary_##name(JNIEnv *env, jobject, __VA_ARGS__)

namespace {
constexpr const char *EXCEPTION = "ai/djl/engine/EngineException";
constexpr size_t LARGEST_JAVA_ARRAY = 0x7FFFFFF0;

// DJL keeps its arrays in native memory.
struct Tensor {
    explicit Tensor(Layout given) : layout(moved(given)), elements(layout.bytes()) {}

    Text name;
    Layout layout;
    Array<char> elements;
};

Tensor &tensor_at(jlong handle) {
    return from_handle<Tensor>(handle);
}

Settings &settings_at(jlong handle) {
    return from_handle<Settings>(handle);
}

// DJL has put them in the order of the model's names.
Array<Input> inputs_at(Java java, jlongArray handles, size_t expected) {
    Array<jlong> tensors(java->GetArrayLength(handles));
    java->GetLongArrayRegion(handles, 0, jsize(tensors.size()), tensors.begin());
    if (java.checked(tensors.size()) != expected) {
        fail("The model takes another number of inputs.");
    }
    Array<Input> inputs(expected);
    for (size_t index = 0; index < expected; index++) {
        inputs[index].layout = tensor_at(tensors[index]).layout;
        inputs[index].address = tensor_at(tensors[index]).elements.begin();
    }
    return inputs;
}

jlongArray outputs_of(Java java, Session &session) {
    Array<Owned<Tensor>> outputs(session.output_names.size());
    for (size_t index = 0; index < outputs.size(); index++) {
        outputs[index] = Owned<Tensor>::make(session.layout_of_output(index));
        Tensor &output = *outputs[index];
        output.name = session.output_names[index];
        if (output.elements.size()) {
            session.copy_output(index, output.layout.type, output.elements.begin());
        }
    }
    jlongArray array = java.checked(java->NewLongArray(jsize(outputs.size())));
    Array<jlong> handles(outputs.size());
    for (size_t index = 0; index < outputs.size(); index++) {
        handles[index] = to_handle(moved(outputs[index]));
    }
    java->SetLongArrayRegion(array, 0, jsize(handles.size()), handles.begin());
    return array;
}
}

NATIVE(jlong, paddleCreateTensor, jobject buffer, jlong size, jintArray shape, jint type) {
    return guarded(env, EXCEPTION, [&](Java java) {
        auto tensor = Owned<Tensor>::make(Layout{type, java.ints(shape), {}});
        void *elements = java->GetDirectBufferAddress(buffer);
        if (size_t bytes = tensor->elements.size()) {
            if (!elements || size_t(size) < bytes) {
                fail("An array needs a direct buffer that is as large as its shape.");
            }
            memcpy(tensor->elements.begin(), elements, bytes);
        }
        return to_handle(moved(tensor));
    });
}

NATIVE(void, deleteTensor, jlong tensor) {
    Owned<Tensor>::destroy(&tensor_at(tensor));
}

NATIVE(jintArray, getTensorShape, jlong tensor) {
    return guarded(env, EXCEPTION, [&](Java java) { return java.to_java(tensor_at(tensor).layout.shape); });
}

NATIVE(jint, getTensorDType, jlong tensor) {
    return guarded(env, EXCEPTION, [&](Java) {
        constexpr int LAST_THAT_DJL_KNOWS = 5;
        if (tensor_at(tensor).layout.type > LAST_THAT_DJL_KNOWS) {
            fail("This DJL has no type for the output ", tensor_at(tensor).name, ". Use dev.packager:paddle-engine.");
        }
        return tensor_at(tensor).layout.type;
    });
}

NATIVE(jbyteArray, getTensorData, jlong tensor) {
    return guarded(env, EXCEPTION, [&](Java java) {
        Array<char> &elements = tensor_at(tensor).elements;
        if (elements.size() > LARGEST_JAVA_ARRAY) {
            fail("The tensor ", tensor_at(tensor).name, " is too large for a Java array. Use smaller batches.");
        }
        jbyteArray array = java.checked(java->NewByteArray(jsize(elements.size())));
        java->SetByteArrayRegion(array, 0, jsize(elements.size()), reinterpret_cast<jbyte *>(elements.begin()));
        return array;
    });
}

NATIVE(void, setTensorName, jlong tensor, jstring name) {
    guarded(env, EXCEPTION, [&](Java java) { tensor_at(tensor).name = java.text(name); });
}

NATIVE(jstring, getTensorName, jlong tensor) {
    return guarded(env, EXCEPTION, [&](Java java) { return java.to_java(tensor_at(tensor).name); });
}

NATIVE(void, setTensorLoD, jlong tensor, jobjectArray lod) {
    guarded(env, EXCEPTION, [&](Java java) { tensor_at(tensor).layout.lod = java.lod(lod); });
}

NATIVE(jobjectArray, getTensorLoD, jlong tensor) {
    return guarded(env, EXCEPTION, [&](Java java) { return java.to_java(tensor_at(tensor).layout.lod); });
}

// DJL never calls these two. A bundle finds its own libraries, and inputs are always given without feed operators.
NATIVE(void, loadExtraDir, jobjectArray) {}
NATIVE(void, useFeedFetchOp, jlong) {}

NATIVE(jlong, createAnalysisConfig, jstring program, jstring parameters, jint gpu) {
    return guarded(env, EXCEPTION, [&](Java java) {
        auto settings = Owned<Settings>::make();
        settings->program = java.path(program);
        settings->parameters = java.path(parameters);
        settings->gpu = gpu;
        return to_handle(moved(settings));
    });
}

NATIVE(void, analysisConfigEnableMKLDNN, jlong settings) {
    settings_at(settings).onednn = OneDnn::ON;
}

NATIVE(void, analysisConfigDisableGLog, jlong settings) {
    settings_at(settings).is_quiet = true;
}

NATIVE(void, analysisConfigCMLNumThreads, jlong settings, jint threads) {
    settings_at(settings).threads = threads;
}

NATIVE(void, analysisConfigSwitchIrOptim, jlong settings, jboolean is_on) {
    settings_at(settings).is_optimised = is_on;
}

NATIVE(void, analysisConfigRemovePass, jlong settings, jstring name) {
    guarded(env, EXCEPTION, [&](Java java) { settings_at(settings).removed_passes.append(java.text(name)); });
}

NATIVE(void, analysisConfigEnableONNXRuntime, jlong settings) {
    settings_at(settings).uses_onnxruntime = true;
}

NATIVE(void, analysisConfigEnableORTOptimization, jlong settings) {
    settings_at(settings).optimises_onnxruntime = true;
}

NATIVE(void, deleteAnalysisConfig, jlong settings) {
    Owned<Settings>::destroy(&settings_at(settings));
}

NATIVE(jlong, createPredictor, jlong settings) {
    return guarded(env, EXCEPTION, [&](Java java) {
        PaddleLock lock(java);
        open_paddle(nullptr);
        return to_handle(Owned<Predictor>::make(java, settings_at(settings)));
    });
}

NATIVE(jlong, clonePredictor, jlong predictor) {
    return guarded(env, EXCEPTION, [&](Java java) {
        return to_handle(Owned<Predictor>::make(java, from_handle<Predictor>(predictor)));
    });
}

NATIVE(void, deletePredictor, jlong predictor) {
    guarded(env, EXCEPTION, [&](Java java) { Predictor::destroy(java, predictor); });
}

NATIVE(jobjectArray, getInputNames, jlong predictor) {
    return guarded(env, EXCEPTION, [&](Java java) {
        return java.to_java(from_handle<Predictor>(predictor).session().input_names);
    });
}

NATIVE(jlongArray, runInference, jlong handle, jlongArray inputs) {
    return guarded(env, EXCEPTION, [&](Java java) {
        Predictor &predictor = from_handle<Predictor>(handle);
        predictor.run(java, inputs_at(java, inputs, predictor.session().input_names.size()));
        return outputs_of(java, predictor.session());
    });
}
