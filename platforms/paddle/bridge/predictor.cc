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
}

Model::Model(Java java, const Settings &settings) : settings_(settings) {
    check_model_files(settings.program, settings.parameters);
    settings_.onednn = choice_of_onednn(java, settings);
    if (settings_.onednn == OneDnn::ON && !has_onednn()) {
        fail("oneDNN was asked for, and this build of Paddle has none. Leave that choice to the default.");
    }
    bool suits_onednn = has_onednn() && settings.gpu < 0 && !settings.uses_onnxruntime;
    uses_onednn_ = may_give_up_onednn() ? suits_onednn : settings_.onednn == OneDnn::ON;
    if (!uses_onednn_ || !may_give_up_onednn()) {
        return;
    }
    try {
        give_back(take());
        return;
    } catch (const std::exception &) {
        // If the fault is the model's, the next attempt reports it.
    }
    give_back(take_without_onednn());
    give_up_onednn(java);
}

Session *Model::take(bool with_onednn) {
    for (Entry &entry : copies_) {
        if (entry.is_idle && entry.session->uses_onednn == with_onednn) {
            entry.is_idle = false;
            return entry.session.get();
        }
    }
    Owned<Session> &original = originals_[with_onednn];
    if (!original.get() && !settings_.uses_onnxruntime) {
        original = Owned<Session>::make(settings_, with_onednn);
    }
    // Paddle's predictor for ONNX Runtime is of another class, whose copies the bridge could not destroy.
    auto session = original.get() ? Owned<Session>::make(original.get()) : Owned<Session>::make(settings_, with_onednn);
    Session *taken = session.get();
    copies_.append({moved(session), false});
    return taken;
}

Session *Model::take() {
    return take(uses_onednn_);
}

Session *Model::take_without_onednn() {
    return take(false);
}

void Model::give_back(Session *session) {
    for (Entry &entry : copies_) {
        entry.is_idle = entry.is_idle || entry.session.get() == session;
    }
}

void Model::give_up_onednn(Java java) {
    uses_onednn_ = false;
    if (!has_reported_fallback) {
        has_reported_fallback = true;
        java.print_warning(joined("Paddle's oneDNN kernels fail on ", settings_.program, ", so it runs without them, "
            "which is slower. This is said once. For the cause, set -D", ONEDNN_PROPERTY, "=on."));
    }
}

Predictor::Predictor(Java java, const Settings &settings) {
    PaddleLock lock(java);
    auto model = Owned<Model>::make(java, settings);
    session_ = model->take();
    model_ = model.release();
    model_->users++;
}

Predictor::Predictor(Java java, Predictor &original) : model_(original.model_) {
    PaddleLock lock(java);
    session_ = model_->take();
    model_->users++;
}

void Predictor::destroy(Java java, jlong handle) {
    PaddleLock lock(java);
    Owned<Predictor> predictor(&from_handle<Predictor>(handle));
    predictor->model_->give_back(predictor->session_);
    if (--predictor->model_->users == 0) {
        Owned<Model>::destroy(predictor->model_);
    }
}

void Predictor::run(Java java, const Array<Input> &inputs) {
    if (!session_->uses_onednn || !model_->may_give_up_onednn()) {
        return session_->run(java, inputs);
    }
    try {
        return session_->run(java, inputs);
    } catch (const std::exception &) {
        // Only a run without oneDNN can tell whether that is at fault, or the inputs are.
    }
    run_without_onednn(java, inputs);
}

// If the inputs are at fault, this throws, and the predictor keeps oneDNN.
void Predictor::run_without_onednn(Java java, const Array<Input> &inputs) {
    PaddleLock lock(java);
    struct Borrowed {
        Model *model;
        Session *session;
        ~Borrowed() { model->give_back(session); }
    } spare{model_, model_->take_without_onednn()};
    spare.session->run(java, inputs);
    swap(session_, spare.session);
    model_->give_up_onednn(java);
}
