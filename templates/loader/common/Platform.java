package dev.packager.loader;

import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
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
        String mapped = mappedFiles();
        return OS.equals("linux") && (mapped.isEmpty() ? new File("/etc/alpine-release").exists() : mapped.contains("/ld-musl-"));
    }

    /** Returns lines that each end in the path of a file that this process has mapped. Only Linux tells that. */
    static String mappedFiles() {
        if (!OS.equals("linux")) {
            return "";
        }
        try (InputStream maps = new FileInputStream("/proc/self/maps")) {
            return Support.text(maps);
        } catch (IOException noProc) {
            return "";
        }
    }
}
