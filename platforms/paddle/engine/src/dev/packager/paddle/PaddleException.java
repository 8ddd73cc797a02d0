package dev.packager.paddle;

/** A model could not be loaded or run. The message is Paddle's own, where it gave one. */
public final class PaddleException extends RuntimeException {
    private static final long serialVersionUID = 1;

    PaddleException(String message) {
        super(message);
    }
}
