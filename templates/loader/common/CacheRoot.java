package dev.packager.loader;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** A folder that may hold bundles. A library finds its dependencies beside itself, so a planted file would run. */
final class CacheRoot {
    private static final int WRITABLE_BY_OTHERS = 0002;
    private static final int WRITABLE_BY_GROUP = 0020;

    enum Trust {
        /** The user named it. */
        CHOSEN,
        /** An administrator may have filled it, but nobody else. */
        PREPARED,
        /** Only this user has ever been able to write to it. */
        PRIVATE
    }

    final Path path;
    final Trust trust;

    CacheRoot(Path path, Trust trust) {
        this.path = path;
        this.trust = trust;
    }

    /** Returns the folders to try, best first. */
    static List<CacheRoot> candidates() {
        List<CacheRoot> roots = new ArrayList<>();
        String chosen = System.getProperty(NativeLoader.PROPERTY_PREFIX + "cache", "");
        chosen = chosen.isEmpty() ? Source.chosenCache() : chosen;
        if (!chosen.isEmpty()) {
            return chosenRoot(chosen);
        }
        Path home = absolutePath(System.getProperty("user.home")); // it is "?" for a user with no passwd entry
        for (Path shared : Source.sharedCaches(home)) {
            roots.add(new CacheRoot(shared, Trust.PREPARED));
        }
        Path userCache = absolutePath(System.getenv(Platform.OS.equals("win") ? "LOCALAPPDATA" : "XDG_CACHE_HOME"));
        if (userCache != null) {
            roots.add(new CacheRoot(userCache.resolve("packager-natives"), Trust.PRIVATE));
        }
        if (home != null) {
            Path caches = home.resolve(Platform.OS.equals("osx") ? "Library/Caches" : ".cache");
            roots.add(new CacheRoot(caches.resolve("packager-natives"), Trust.PRIVATE));
        }
        List<String> shared = new ArrayList<>(Arrays.asList(System.getProperty("java.io.tmpdir")));
        if (!Platform.OS.equals("win")) {
            shared.addAll(Arrays.asList(System.getenv("XDG_RUNTIME_DIR"), "/var/tmp", "/dev/shm"));
        }
        String name = "packager-natives-".concat(userTag());
        for (String text : shared) {
            Path folder = path(text);
            if (folder != null && Files.isDirectory(folder)) {
                roots.add(new CacheRoot(folder.resolve(name), Trust.PRIVATE));
            }
        }
        return roots;
    }

    private static List<CacheRoot> chosenRoot(String text) {
        Path folder = path(text);
        if (folder == null) {
            throw new UnsatisfiedLinkError("This JVM cannot spell the path " + text
                    + ". Name a folder in ASCII, or start it with a UTF-8 locale, such as LC_ALL=C.UTF-8.");
        }
        return Arrays.asList(new CacheRoot(folder, Trust.CHOSEN));
    }

    /** Returns null if there is no text, or if the JVM's locale cannot spell it. */
    static Path path(String text) {
        try {
            return text == null ? null : Paths.get(text);
        } catch (InvalidPathException unspellable) {
            return null;
        }
    }

    private static Path absolutePath(String text) {
        Path path = path(text);
        return path != null && path.isAbsolute() ? path : null;
    }

    /** Every user with no passwd entry has the name "?", so those are told apart by number. */
    private static String userTag() {
        String name = System.getProperty("user.name");
        if (name.equals("?")) {
            try {
                return "uid".concat(Files.getAttribute(Paths.get("/proc/self"), "unix:uid").toString());
            } catch (IOException noProc) {
                // Then the first such user gets the folder.
            }
        }
        return Integer.toHexString(name.hashCode());
    }

    /** Creates the folder if it is absent, and refuses it if it is not safe. */
    void prepare() throws IOException {
        if (!Files.isDirectory(path)) {
            if (trust == Trust.PRIVATE && !Platform.OS.equals("win")) {
                Files.createDirectories(path, PosixFilePermissions.asFileAttribute(
                        PosixFilePermissions.fromString("rwx------")));
            } else {
                Files.createDirectories(path);
            }
        }
        if (trust != Trust.CHOSEN && !isSafe()) {
            throw new IOException("another user could have prepared it");
        }
    }

    private boolean isSafe() throws IOException {
        if (Platform.OS.equals("win")) {
            Path home = absolutePath(System.getProperty("user.home"));
            return (home != null && path.startsWith(home))
                    || Files.getOwner(path).equals(attributeOfNewFile("owner:owner"));
        }
        Path self = Paths.get("/proc/self");
        Object me = Files.exists(self) ? Files.getAttribute(self, "unix:uid") : attributeOfNewFile("unix:uid");
        int forbidden = trust == Trust.PRIVATE ? WRITABLE_BY_OTHERS | WRITABLE_BY_GROUP : WRITABLE_BY_OTHERS;
        // If it is a symbolic link, both that and the folder behind it must be the user's.
        for (Object owner : new Object[] {
            Files.getAttribute(path, "unix:uid", LinkOption.NOFOLLOW_LINKS), Files.getAttribute(path, "unix:uid")
        }) {
            if (!owner.equals(me) && !(trust == Trust.PREPARED && owner.equals(0))) {
                return false;
            }
        }
        return ((Integer) Files.getAttribute(path, "unix:mode") & forbidden) == 0;
    }

    /** Java 8 has no other way to ask who the user is. */
    private Object attributeOfNewFile(String attribute) throws IOException {
        Path file = Files.createTempFile(path, ".owner", null);
        try {
            return Files.getAttribute(file, attribute);
        } finally {
            Files.delete(file);
        }
    }
}
