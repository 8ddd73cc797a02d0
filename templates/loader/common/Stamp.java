package dev.packager.loader;

import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.TimeUnit;

/**
 * A file that records the state of a folder when its files were last hashed, so that a start need not hash them again.
 *
 * <p>It has a line with the name of each file, and then one with what the folder holds and a checksum of the files'
 * states. That line is last, so a stamp that was cut off is not current.
 */
final class Stamp {
    private static final long MULTIPLIER = 1_000_003;

    private final Bundle bundle;
    private final Path folder;
    private final File file;

    Stamp(Bundle bundle, Path folder) {
        this.bundle = bundle;
        this.folder = folder;
        this.file = Support.beside(folder, ".checked").toFile();
    }

    /** Returns the last line. A whole package also depends on where it lies. */
    private String summary(String names) throws IOException {
        StringBuilder line = new StringBuilder();
        if (bundle.fileList != null) {
            line.append(bundle.fileList.sha256).append(' ').append(Arrays.hashCode(RootSlots.textFor(folder)));
        }
        for (BundleFile each : bundle.files) {
            line.append(each.sha256);
        }
        long checksum = 0;
        for (int start = 0, end; (end = names.indexOf('\n', start)) >= 0; start = end + 1) {
            checksum = checksum * MULTIPLIER + stateOf(folder.resolve(names.substring(start, end)));
        }
        return line.append(' ').append(checksum).toString();
    }

    /** Every change to a file sets its change time, and nobody can set that back. Windows does not tell it to Java. */
    private static long stateOf(Path path) throws IOException {
        if (Platform.OS.equals("win")) {
            return path.toFile().lastModified() * MULTIPLIER + path.toFile().length();
        }
        return ((FileTime) Files.getAttribute(path, "unix:ctime")).to(TimeUnit.NANOSECONDS);
    }

    boolean isCurrent() {
        boolean canExecute = !Platform.OS.equals("linux") || file.canExecute();
        if (Boolean.getBoolean(NativeLoader.PROPERTY_PREFIX + "verify") || !canExecute || !file.isFile()) {
            return false;
        }
        try (InputStream in = new FileInputStream(file)) {
            String text = Support.text(in);
            int lastLine = text.lastIndexOf('\n') + 1;
            return lastLine > 0 && text.substring(lastLine).equals(summary(text.substring(0, lastLine)));
        } catch (IOException | InvalidPathException absent) {
            return false;
        }
    }

    void delete() throws IOException {
        Files.deleteIfExists(file.toPath());
    }

    /** The files must have been hashed. */
    void write(List<BundleFile> files) throws IOException {
        StringBuilder names = new StringBuilder();
        for (BundleFile each : files) {
            names.append(each.name).append('\n');
        }
        String text = names.toString();
        Files.write(file.toPath(), text.concat(summary(text)).getBytes(StandardCharsets.UTF_8));
        file.setExecutable(true);
    }
}
