package dev.packager.paddle;

/** Whether a model runs on oneDNN, Intel's kernels. They are several times as fast, and fail on some models. */
public enum OneDnn {
    /**
     * Follows the system property {@code dev.packager.paddle.onednn}. Unless that is {@code on} or {@code off}, oneDNN
     * is used where this Paddle has it, and given up for a model that runs only without it.
     */
    AUTO,
    /** Uses oneDNN, and throws where it fails. */
    ON,
    /** Never uses oneDNN. */
    OFF
}
