// A model that is ready to run. It uses oneDNN, which is several times as fast, for as long as that works.
#pragma once
#include "session.h"

// One thread at a time may run it. Any thread may copy it meanwhile.
class Predictor {
  public:
    Predictor(Java java, const Settings &settings);
    Predictor(Java java, Predictor &original);
    static void destroy(Java java, jlong handle);

    Session &session() { return *session_; }  // a run may replace it
    void run(Java java, const Array<Input> &inputs);

  private:
    // What a predictor and its copies know together. A PaddleLock guards it.
    struct Family {
        explicit Family(const Settings &given) : settings(given) {}

        Settings settings;
        int members = 1;
        Owned<Session> original;  // it never runs, so it can be copied at any time
    };

    bool may_fall_back();
    Owned<Session> copy_of(const Session &original);
    void fall_back(Java java, const Array<Input> &inputs);

    Family *family_;
    Owned<Session> session_;
};
