// One predictor of Paddle's, made with one choice of oneDNN.
#pragma once
#include "java.h"
#include "paddle.h"

enum class OneDnn { AUTO, ON, OFF };  // in the order of dev.packager.paddle.OneDnn

struct Settings {
    Text program, parameters;  // see check_model_files
    OneDnn onednn = OneDnn::AUTO;
    int threads = 1;
    int gpu = -1;  // the device's number, or -1 for the CPU
    bool is_quiet = true, is_optimised = true, uses_onnxruntime = false, optimises_onnxruntime = false;
    Array<Text> removed_passes;
};

// All that there is to a tensor but its elements.
struct Layout {
    int type = 0;
    Array<int> shape;
    Lod lod;

    size_t bytes() const;  // fails if the shape or the offsets make no sense
};

// Its elements are in a Java array, or else at an address.
struct Input {
    Layout layout;
    jarray array;
    const void *address;
};

// Hold a PaddleLock to make or to destroy one. One thread at a time may use it.
class Session {
  public:
    Session(const Settings &settings, bool with_onednn);
    explicit Session(const Session *original);  // shares the original's weights

    void run(Java java, const Array<Input> &inputs);  // they are in the order of `input_names`
    Layout layout_of_output(size_t index);
    void copy_output(size_t index, int type, void *to);

    const bool uses_onednn;
    Array<Text> input_names, output_names;

  private:
    struct Predictor {
        void *object = nullptr;
        void (***control_block)(void *) = nullptr;  // a copy has none
        ~Predictor();
    };
    struct Tensor {
        void *object;
        ~Tensor();
    };

    void read_names();
    void *tensor(Array<Tensor> &tensors, Function getter, const Array<Text> &names, size_t index);

    Predictor predictor_;
    Array<Tensor> inputs_, outputs_;
};
