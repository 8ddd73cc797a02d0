package com.acme;

import io.quarkus.runtime.QuarkusApplication;
import io.quarkus.runtime.annotations.QuarkusMain;

/** Ends as soon as Quarkus has started, which is when its Kafka extension loads snappy. */
@QuarkusMain
public class Consumer implements QuarkusApplication {
    @Override
    public int run(String... arguments) {
        return 0;
    }
}
