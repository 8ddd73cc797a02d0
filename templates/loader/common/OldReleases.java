package dev.packager.loader;

import java.io.File;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.channels.OverlappingFileLockException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/**
 * Removes the releases of this product that have gone unused for 30 days.
 *
 * <p>Beside each release lies a marker. Its time is that of the last use, to within a day, and every JVM that uses the
 * release holds a shared lock on it. A release with no marker was installed by something else, and stays.
 */
final class OldReleases {
    private static final String MARKER = ".used";
    private static final long DAY_MILLIS = 24 * 60 * 60 * 1000;
    private static final int DAYS_KEPT = 30;
    // To close a file, or to let it be collected, would release every lock that this process has on it.
    private static final List<RandomAccessFile> HELD = new ArrayList<>();

    private OldReleases() {}

    /** Keeps a release for as long as this JVM runs. At most once a day, it also removes the old ones beside it. */
    static void markAsUsed(Path folder) {
        File marker = Support.beside(folder, MARKER).toFile();
        long now = System.currentTimeMillis();
        boolean isFirstToday = now - marker.lastModified() > DAY_MILLIS;
        try {
            marker.getParentFile().mkdirs();
            RandomAccessFile file = new RandomAccessFile(marker, "rw");
            HELD.add(file);
            file.getChannel().lock(0, Long.MAX_VALUE, true);
        } catch (OverlappingFileLockException heldByAnotherClassLoader) {
            // That lock lasts as long as this one would.
        } catch (IOException readOnly) {
            return;
        }
        File[] others = isFirstToday && marker.setLastModified(now) ? marker.getParentFile().listFiles() : null;
        for (File other : others == null ? new File[0] : others) {
            String name = other.getName();
            boolean isMarker = name.startsWith(".") && name.endsWith(MARKER) && name.length() > MARKER.length() + 1;
            if (isMarker && now - other.lastModified() > DAYS_KEPT * DAY_MILLIS) {
                removeIfIdle(other, folder.resolveSibling(name.substring(1, name.length() - MARKER.length())));
            }
        }
    }

    /** The marker stays, since another JVM may be waiting for its lock. */
    private static void removeIfIdle(File marker, Path folder) {
        if (folder.getFileName().toString().startsWith(".") || !Files.isDirectory(folder)) {
            return;
        }
        try {
            RandomAccessFile file = new RandomAccessFile(marker, "rw");
            HELD.add(file);
            if (file.getChannel().tryLock() != null) {
                try {
                    Files.deleteIfExists(Support.beside(folder, ".checked"));
                    Support.delete(folder);
                } finally {
                    file.close();
                }
            }
        } catch (IOException | OverlappingFileLockException inUse) {
            // It stays until another day. If it is partly removed, its next user repairs it.
        }
    }
}
