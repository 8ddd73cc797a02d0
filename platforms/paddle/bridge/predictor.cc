#include "predictor.h"

#include "model_files.h"

namespace {
constexpr const char *ONEDNN_PROPERTY = "dev.packager.paddle.onednn";
bool has_reported_fallback;

// What the program has asked for comes first, and then the system property.
OneDnn choice_of_onednn(Java java, const Settings &settings) {
    Text chosen = java.property(ONEDNN_PROPERTY);
    if (settings.onednn != OneDnn::AUTO || chosen == "" || chosen == "auto") {
        return settings.onednn;
    }
    if (!(chosen == "on" || chosen == "off")) {
        fail("The system property ", ONEDNN_PROPERTY, " is ", chosen, ". Set it to auto, on or off.");
    }
    return chosen == "on" ? OneDnn::ON : OneDnn::OFF;
}

void report_fallback(Java java, const Settings &settings) {
    if (!has_reported_fallback) {
        has_reported_fallback = true;
        java.print_warning(joined("Paddle's oneDNN kernels fail on ", settings.program, ", so it runs without them, "
            "which is slower. This is said once. For the cause, set -D", ONEDNN_PROPERTY, "=on."));
    }
}

Owned<Session> first_session(Java java, const Settings &settings) {
    if (settings.onednn == OneDnn::ON && !has_onednn()) {
        fail("oneDNN was asked for, and this build of Paddle has none. Leave that choice to the default.");
    }
    bool suits_onednn = has_onednn() && settings.gpu < 0 && !settings.uses_onnxruntime;
    if (settings.onednn != OneDnn::AUTO || !suits_onednn) {
        return Owned<Session>::make(settings, settings.onednn == OneDnn::ON);
    }
    try {
        return Owned<Session>::make(settings, true);
    } catch (...) {
        // If the fault is the model's, the next attempt reports it.
    }
    auto plain = Owned<Session>::make(settings, false);
    report_fallback(java, settings);
    return plain;
}
}

Predictor::Predictor(Java java, const Settings &settings) {
    PaddleLock lock(java);
    check_model_files(settings.program, settings.parameters);
    auto family = Owned<Family>::make(settings);
    family->settings.onednn = choice_of_onednn(java, settings);
    family->original = first_session(java, family->settings);
    family_ = &*family;
    session_ = copy_of(*family->original);
    family.release();
}

Predictor::Predictor(Java java, Predictor &original) : family_(original.family_) {
    PaddleLock lock(java);
    session_ = copy_of(*family_->original);
    family_->members++;
}

// Paddle's predictor for ONNX Runtime is of another class, whose copies the bridge could not destroy.
Owned<Session> Predictor::copy_of(const Session &original) {
    if (family_->settings.uses_onnxruntime) {
        return Owned<Session>::make(family_->settings, original.uses_onednn);
    }
    return Owned<Session>::make(&original);
}

void Predictor::destroy(Java java, jlong handle) {
    PaddleLock lock(java);
    Family *family = from_handle<Predictor>(handle).family_;
    Owned<Predictor>::destroy(&from_handle<Predictor>(handle));
    if (--family->members == 0) {
        Owned<Family>::destroy(family);
    }
}

bool Predictor::may_fall_back() {
    return session_->uses_onednn && family_->settings.onednn == OneDnn::AUTO;
}

void Predictor::run(Java java, const Array<Input> &inputs) {
    if (!may_fall_back()) {
        return session_->run(java, inputs);
    }
    try {
        return session_->run(java, inputs);
    } catch (const std::exception &) {
        // Only a run without oneDNN can tell whether that is at fault, or the inputs are.
    }
    fall_back(java, inputs);
}

// If the inputs are at fault, this throws, and the predictor keeps oneDNN.
void Predictor::fall_back(Java java, const Array<Input> &inputs) {
    PaddleLock lock(java);
    bool is_first_to_fall_back = family_->original->uses_onednn;
    Owned<Session> original;
    if (is_first_to_fall_back) {
        original = Owned<Session>::make(family_->settings, false);
    }
    Owned<Session> plain = copy_of(is_first_to_fall_back ? *original : *family_->original);
    plain->run(java, inputs);
    session_ = moved(plain);
    if (is_first_to_fall_back) {
        family_->original = moved(original);
        report_fallback(java, family_->settings);
    }
}
