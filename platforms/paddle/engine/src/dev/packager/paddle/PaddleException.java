package dev.packager.paddle;

/** A model could not be loaded or run. The message is Paddle's own, where it gave one. */
public final class PaddleException extends RuntimeException {
    private static final long serialVersionUID = 1;

    private static final String SUMMARY = "(?s)(.*?)-*\\s*Error Message Summary:\\s*-*\\s*(.*)";

    /** Paddle puts a trace of its C++ calls before the cause. A reader needs the cause first. */
    PaddleException(String message) {
        super(message == null ? null : message.replaceFirst(SUMMARY, "$2\n$1"));
    }
}
