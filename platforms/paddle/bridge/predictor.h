// A model that is ready to run. It uses oneDNN, which is several times as fast, for as long as that works.
#pragma once
#include "session.h"

// The sessions of one loaded model, which share its weights. A PaddleLock guards it.
//
// When Paddle 3 destroys a session, it frees the weights under all the others. So a session that is no longer needed
// waits here for its next user, and all are destroyed together.
class Model {
  public:
    Model(Java java, const Settings &settings);

    Session *take();  // a session of the kind that works, as far as that is known
    Session *take_without_onednn();
    void give_back(Session *session);
    bool may_give_up_onednn() const { return settings_.onednn == OneDnn::AUTO; }
    void give_up_onednn(Java java);

    int users = 0;

  private:
    struct Entry {
        Owned<Session> session;
        bool is_idle;
    };

    Session *take(bool with_onednn);

    Settings settings_;
    bool uses_onednn_ = false;
    Owned<Session> originals_[2];  // without oneDNN, and with it. They never run, so they can be copied at any time
    Array<Entry> copies_;
};

// One thread at a time may run it. Any thread may copy it meanwhile.
class Predictor {
  public:
    Predictor(Java java, const Settings &settings);
    Predictor(Java java, Predictor &original);
    static void destroy(Java java, jlong handle);

    Session &session() { return *session_; }  // a run may replace it
    void run(Java java, const Array<Input> &inputs);

  private:
    void run_without_onednn(Java java, const Array<Input> &inputs);

    Model *model_;
    Session *session_;
};
