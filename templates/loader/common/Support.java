package dev.packager.loader;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;

/** Small helpers for streams and errors. */
final class Support {
    private Support() {}

    static String text(InputStream in) throws IOException {
        ByteArrayOutputStream all = new ByteArrayOutputStream();
        byte[] buffer = new byte[8192];
        for (int count = in.read(buffer); count >= 0; count = in.read(buffer)) {
            all.write(buffer, 0, count);
        }
        return new String(all.toByteArray(), StandardCharsets.UTF_8);
    }

    static String describe(Exception error) {
        boolean isOurs = error.getClass() == IOException.class || error instanceof SourceException;
        return isOurs ? error.getMessage() : error.toString();
    }

    static UnsatisfiedLinkError failure(String message, Throwable cause) {
        UnsatisfiedLinkError error = new UnsatisfiedLinkError(message);
        error.initCause(cause);
        return error;
    }
}
