package dev.packager.loader;

import java.io.IOException;

/** A file could not be fetched. Any other IOException is the fault of the folder that it was meant for. */
class SourceException extends IOException {
    private static final long serialVersionUID = 1;

    SourceException(String message, Throwable cause) {
        super(message, cause);
    }
}
