#include "session.h"

namespace {
constexpr size_t CONFIG_SIZE = 1 << 16;  // AnalysisConfig has about 2,000 bytes, and its size is not exported
constexpr uint64_t FIRST_GPU_POOL_MB = 100;
constexpr int FLOAT32_PRECISION = 0;
constexpr int SHAPES_IN_ONEDNN_CACHE = 10;  // with no limit, each new shape of the inputs takes memory for good
constexpr size_t HIGHEST_RANK = 9;          // Paddle's own limit
constexpr size_t MOST_BYTES = size_t(1) << 40;
// Paddle 2.5 and 2.6 run this pass's AVX-512 code on any CPU, which ends the process on one that has none.
constexpr const char *PASS_FOR_AVX512 = "self_attention_fuse_pass";

// Tells whether the CPU has AVX-512, and the OS saves its registers.
bool has_avx512() {
#ifdef __x86_64__
    constexpr uint32_t BASIC_FEATURES = 1, EXTENDED_FEATURES = 7;  // the leaves of CPUID
    constexpr uint32_t HAS_XGETBV = 1 << 27, HAS_AVX512F = 1 << 16;
    constexpr uint32_t AVX512_REGISTERS = 0xE6;  // the bits of XCR0 for the XMM, YMM, mask and ZMM registers
    uint32_t eax, ebx, ecx, edx;
    __asm__("cpuid" : "=a"(eax), "=b"(ebx), "=c"(ecx), "=d"(edx) : "a"(BASIC_FEATURES), "c"(0));
    if (!(ecx & HAS_XGETBV)) {
        return false;
    }
    __asm__ volatile("xgetbv" : "=a"(eax), "=d"(edx) : "c"(0));
    if ((eax & AVX512_REGISTERS) != AVX512_REGISTERS) {
        return false;
    }
    __asm__("cpuid" : "=a"(eax), "=b"(ebx), "=c"(ecx), "=d"(edx) : "a"(EXTENDED_FEATURES), "c"(0));
    return ebx & HAS_AVX512F;
#else
    return false;
#endif
}

class Config {
  public:
    explicit Config(const Settings &settings) : memory_(CONFIG_SIZE) {
        StringView program(settings.program), parameters(settings.parameters);
        if (settings.parameters.size()) {
            set(CONFIG_OF_FILES, &program, &parameters);
        } else {
            set(CONFIG_OF_FOLDER, &program);
        }
    }
    ~Config() {
        if (is_exported(DESTROY_CONFIG)) {  // it is not on macOS, where a few kilobytes stay for each model
            set(DESTROY_CONFIG);
        }
    }

    void *object() const { return memory_.begin(); }
    template <class... Arguments> void set(Function method, Arguments... arguments) {
        call_on(object(), method, arguments...);
    }

    void choose_engine(const Settings &settings, bool with_onednn) {
        if (settings.gpu >= 0) {
            set(USE_GPU, FIRST_GPU_POOL_MB, settings.gpu, FLOAT32_PRECISION);
        }
        if (with_onednn) {
            set(ENABLE_ONEDNN);
            set(SET_ONEDNN_CACHE, SHAPES_IN_ONEDNN_CACHE);
        } else if (is_exported(DISABLE_ONEDNN)) {  // a version without it starts with oneDNN off
            set(DISABLE_ONEDNN);
        }
        if (settings.uses_onnxruntime) {
            set(ENABLE_ONNXRUNTIME);
        }
        if (settings.optimises_onnxruntime) {
            set(OPTIMISE_ONNXRUNTIME);
        }
    }

    void remove_pass(const Text &name) {
        StringView view(name);
        // It returns a PassStrategy, in which the PaddlePassBuilder follows the pointer to the virtual methods.
        void **strategy = call_on<void **>(object(), PASS_BUILDER);
        call_on(strategy + 1, DELETE_PASS, &view);
        if (is_exported(DELETE_NEW_PASS)) {
            set(DELETE_NEW_PASS, &view);
        }
    }

  private:
    Array<char> memory_;
};

Array<Text> names_from(void *predictor, Function getter) {
    auto names = call_on<CppVector<CppString>>(predictor, getter);
    Array<Text> texts(names.size());
    for (size_t index = 0; index < names.size(); index++) {
        texts[index] = names.first[index].text();
    }
    return texts;
}

// Kernels use the offsets as indexes, unchecked. Each level divides the next one, and the last divides the rows.
void check_lod(const Lod &lod, size_t rows) {
    for (size_t index = 0; index < lod.size(); index++) {
        const Array<size_t> &level = lod[index];
        size_t parts = index + 1 < lod.size() ? lod[index + 1].size() - 1 : rows;
        bool is_right = level.size() > 0 && level[0] == 0 && level[level.size() - 1] == parts;
        for (size_t at = 1; at < level.size(); at++) {
            is_right = is_right && level[at - 1] <= level[at];
        }
        if (!is_right) {
            fail("A level of a tensor's LoD must rise from 0 to the number of parts or rows that it divides.");
        }
    }
}

void write(Java java, void *tensor, const Input &input) {
    const Layout &layout = input.layout;
    check_lod(layout.lod, layout.shape.size() ? layout.shape[0] : 0);
    VectorView<int> shape(layout.shape);
    call_on(tensor, RESHAPE, &shape);
    Function copy = element_type(layout.type).write;
    if (input.array) {
        call_on(tensor, copy, Pinned(java, input.array).data());
    } else {
        call_on(tensor, copy, input.address);
    }
    Array<VectorView<size_t>> levels(layout.lod.size());
    for (size_t index = 0; index < levels.size(); index++) {
        levels[index] = layout.lod[index];
    }
    VectorView<VectorView<size_t>> lod(levels);
    call_on(tensor, SET_LOD, &lod);  // also when it is empty, since the tensor keeps that of the last run
}
}

size_t Layout::bytes() const {
    size_t total = element_type(type).size;
    if (shape.size() > HIGHEST_RANK) {
        fail("A tensor has more than 9 dimensions, which is Paddle's limit.");
    }
    for (int size : shape) {
        if (size < 0 || (size > 0 && total > MOST_BYTES / size)) {
            fail("A tensor's shape has a negative size, or is too large.");
        }
        total *= size;
    }
    return total;
}

Session::Session(const Settings &settings, bool with_onednn) : uses_onednn(with_onednn) {
    Config config(settings);
    if (settings.is_quiet) {
        config.set(DISABLE_LOG);
    }
    config.choose_engine(settings, with_onednn);
    config.set(SET_THREADS, settings.threads);
    if (!settings.is_optimised) {
        config.set(SWITCH_OPTIMISATION, 0);
    }
    for (const Text &name : settings.removed_passes) {
        config.remove_pass(name);
    }
    if (has_onednn() && !has_avx512()) {  // a build without oneDNN has no such code
        config.remove_pass(PASS_FOR_AVX512);
    }
    auto created = call<SharedPointer>(CREATE_PREDICTOR, config.object());
    predictor_.object = created.object;
    predictor_.control_block = created.control_block;
    read_names();
}

Session::Session(const Session *original) : uses_onednn(original->uses_onednn) {
    void *default_stream = nullptr;
    predictor_.object = call_on<UniquePointer>(original->predictor_.object, CLONE, default_stream).object;
    read_names();
}

void Session::read_names() {
    // A paddle_infer::Predictor is one pointer, to the predictor that does the work. That is null if it failed to start.
    if (!predictor_.object || !*static_cast<void **>(predictor_.object)) {
        fail("Paddle could not start the model, and gave no reason. Check that its two files belong together.");
    }
    input_names = names_from(predictor_.object, INPUT_NAMES);
    output_names = names_from(predictor_.object, OUTPUT_NAMES);
    inputs_ = Array<Tensor>(input_names.size());
    outputs_ = Array<Tensor>(output_names.size());
}

Session::Predictor::~Predictor() {
    if (control_block) {
        SharedPointer::destroy(control_block);
    } else if (object) {
#ifdef _WIN32
        call_on(object, DESTROY_CLONE);
#else
        if (void *inner = *static_cast<void **>(object)) {  // only its destructor is exported here
            call_on(inner, DESTROY_CLONE);
        }
#endif
        free(object);
    }
}

// Paddle exports no destructor for it. Its name is the only member that can hold memory.
Session::Tensor::~Tensor() {
    if (object) {
        call_on<CppString *>(object, TENSOR_NAME)->~CppString();
        free(object);
    }
}

void *Session::tensor(Array<Tensor> &tensors, Function getter, const Array<Text> &names, size_t index) {
    if (!tensors[index].object) {
        StringView name(names[index]);
        tensors[index].object = call_on<UniquePointer>(predictor_.object, getter, &name).object;
    }
    return tensors[index].object;
}

void Session::run(Java java, const Array<Input> &inputs) {
    for (size_t index = 0; index < inputs.size(); index++) {
        if (inputs[index].layout.bytes() == 0) {  // some kernels would divide by its size
            fail("The input ", input_names[index], " is empty. Give it at least one element.");
        }
        write(java, tensor(inputs_, INPUT, input_names, index), inputs[index]);
    }
    if (!call_on<bool>(predictor_.object, RUN)) {
        fail("Paddle could not run the model, and gave no reason.");
    }
}

Layout Session::layout_of_output(size_t index) {
    void *output = tensor(outputs_, OUTPUT, output_names, index);
    auto shape = call_on<CppVector<int>>(output, SHAPE);
    auto lod = call_on<CppVector<CppVector<size_t>>>(output, LOD);
    Layout layout{call_on<int>(output, TENSOR_TYPE), Array<int>(shape.first, shape.size()), Lod(lod.size())};
    for (size_t level = 0; level < lod.size(); level++) {
        layout.lod[level] = Array<size_t>(lod.first[level].first, lod.first[level].size());
    }
    return layout;
}

void Session::copy_output(size_t index, int type, void *to) {
    call_on(tensor(outputs_, OUTPUT, output_names, index), element_type(type).read, to);
}
