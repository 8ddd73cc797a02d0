package dev.packager.loader;

import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Locale;

/** Finds out which OS, C library and CPU this JVM runs on. */
final class Platform {
    static final String OS = osName(System.getProperty("os.name"));

    private Platform() {}

    static String osName(String javasName) {
        String name = javasName.toLowerCase(Locale.ROOT);
        return name.startsWith("win") ? "win" : name.startsWith("mac") ? "osx" : name;
    }

    static String cpuName(String javasName) {
        String name = javasName.toLowerCase(Locale.ROOT);
        return name.equals("amd64") ? "x86_64" : name.equals("arm64") ? "aarch64" : name;
    }

    /** Returns the name of the bundle for this machine, such as {@code cpu-linux-x86_64}. */
    static String classifier(String flavor) {
        String cpu = cpuName(System.getProperty("os.arch"));
        return String.join("-", flavor.toLowerCase(Locale.ROOT), hasMusl() ? "linux-musl" : OS, cpu);
    }

    /** Asks what this process has mapped, since a system with glibc can have musl installed too. */
    private static boolean hasMusl() {
        if (!OS.equals("linux")) {
            return false;
        }
        try (InputStream maps = new FileInputStream("/proc/self/maps")) {
            return Support.text(maps).contains("/ld-musl-");
        } catch (IOException noProc) {
            return Files.exists(Paths.get("/etc/alpine-release"));
        }
    }
}
