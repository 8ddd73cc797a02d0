package dev.packager.paddle;

import java.util.Objects;

/** How a model is run. Each method returns this object, as in {@code new Options().threads(4)}. */
public final class Options {
    private static final int MOST_THREADS = 1024;

    int threads = 1;
    int gpu = -1;
    OneDnn oneDnn = OneDnn.AUTO;
    boolean isQuiet = true;

    /** Starts with the defaults: one thread, on the CPU. */
    public Options() {}

    /** Sets how many threads share the work of one run. The default is 1. */
    public Options threads(int count) {
        if (count < 1 || count > MOST_THREADS) {
            throw new IllegalArgumentException("The number of threads is from 1 to " + MOST_THREADS + ", not " + count);
        }
        threads = count;
        return this;
    }

    /** Runs on the GPU of this number, from 0. That takes a CUDA bundle. */
    public Options gpu(int number) {
        if (number < 0) {
            throw new IllegalArgumentException("GPUs are numbered from 0, and there is none with the number " + number);
        }
        gpu = number;
        return this;
    }

    /** Forces oneDNN on or off. The default is {@link OneDnn#AUTO}. */
    public Options oneDnn(OneDnn choice) {
        oneDnn = Objects.requireNonNull(choice, "choice");
        return this;
    }

    /** Lets Paddle write its log to the standard error stream. By default it writes only errors. */
    public Options verbose() {
        isQuiet = false;
        return this;
    }
}
