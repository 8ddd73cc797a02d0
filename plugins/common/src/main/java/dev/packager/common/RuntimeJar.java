package dev.packager.common;

import java.io.IOException;
import java.math.BigInteger;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.nio.file.StandardCopyOption;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Optional;

/** The jar that holds the tool and a Python of its own. */
public final class RuntimeJar {
    public static final String ARTIFACT = "dev.packager:packager-runtime";

    private static final List<String> PLATFORMS =
            Arrays.asList("linux-x86_64", "linux-aarch64", "osx-x86_64", "osx-aarch64", "win-x86_64");
    private static final int NAME_LENGTH = 16;

    private RuntimeJar() {}

    /** The classifier of the jar for this machine, if one is made. */
    public static Optional<String> classifier() {
        String name = System.getProperty("os.name").toLowerCase(Locale.ROOT);
        String os = name.startsWith("windows") ? "win" : name.startsWith("mac") ? "osx" : name;
        String arch = System.getProperty("os.arch").replace("amd64", "x86_64").replace("arm64", "aarch64");
        return Optional.of(os + "-" + arch).filter(each -> PLATFORMS.contains(each) && !runsOnMusl());
    }

    private static boolean runsOnMusl() {
        try {
            byte[] map = Files.readAllBytes(Paths.get("/proc/self/maps"));
            return new String(map, StandardCharsets.ISO_8859_1).contains("/ld-musl-");
        } catch (IOException notLinux) {
            return false;
        }
    }

    /**
     * The start of the tool's command line.
     *
     * <p>Builds that start at once each unpack a copy, and the first to finish gives its own the final name. So nobody
     * sees half of one, and no lock can be left behind.
     */
    static List<String> command(Path jar, Path cache) throws IOException {
        Path folder = cache.resolve(hash(jar));
        if (!Files.isDirectory(folder)) {
            Path own = Files.createTempDirectory(Files.createDirectories(cache), "unpacking-");
            try {
                Folders.unpack(jar, own.resolve("runtime"));
                Files.move(own.resolve("runtime"), folder, StandardCopyOption.ATOMIC_MOVE);
            } catch (IOException failure) {
                if (!Files.isDirectory(folder)) {
                    throw failure;
                }
            } finally {
                Folders.remove(own);
            }
        }
        Path python = folder.resolve(Files.exists(folder.resolve("python.exe")) ? "python.exe" : "bin/python3.12");
        return Arrays.asList(python.toString(), "-I", "-X", "utf8", "-m", "packager");
    }

    private static String hash(Path jar) throws IOException {
        try {
            byte[] digest = MessageDigest.getInstance("SHA-256").digest(Files.readAllBytes(jar));
            return String.format("%064x", new BigInteger(1, digest)).substring(0, NAME_LENGTH);
        } catch (NoSuchAlgorithmException impossible) {
            throw new IllegalStateException(impossible);
        }
    }
}
