package dev.packager.loader;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.Charset;
import java.nio.charset.StandardCharsets;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;

/** Small helpers for streams, files and errors. */
final class Support {
    static final Charset OS_CHARSET = osCharset();

    private Support() {}

    private static Charset osCharset() {
        try {
            return Charset.forName(System.getProperty("sun.jnu.encoding", "UTF-8"));
        } catch (IllegalArgumentException unknown) {
            return StandardCharsets.UTF_8;
        }
    }

    /** Returns a path in the bytes that native code must give to the OS. They depend on the JVM's locale. */
    static byte[] asTheOsSpells(String path) {
        return path.getBytes(OS_CHARSET);
    }

    static String text(InputStream in) throws IOException {
        ByteArrayOutputStream all = new ByteArrayOutputStream();
        byte[] buffer = new byte[8192];
        for (int count = in.read(buffer); count >= 0; count = in.read(buffer)) {
            all.write(buffer, 0, count);
        }
        return new String(all.toByteArray(), StandardCharsets.UTF_8);
    }

    /** Returns the hidden file beside a bundle's folder that has this suffix. */
    static Path beside(Path folder, String suffix) {
        return folder.resolveSibling(String.join("", ".", folder.getFileName().toString(), suffix));
    }

    static MessageDigest sha256() {
        try {
            return MessageDigest.getInstance("SHA-256");
        } catch (NoSuchAlgorithmException error) {
            throw new IllegalStateException(error);
        }
    }

    /** Deletes a file, or a folder with all that it holds. No symbolic link is followed. */
    static void delete(Path path) throws IOException {
        if (Files.isDirectory(path, LinkOption.NOFOLLOW_LINKS)) {
            try (DirectoryStream<Path> children = Files.newDirectoryStream(path)) {
                for (Path child : children) {
                    delete(child);
                }
            }
        }
        Files.deleteIfExists(path);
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
