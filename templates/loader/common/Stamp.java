package dev.packager.loader;

import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.nio.file.attribute.FileTime;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.TimeUnit;

/**
 * A file that records the state of a folder when its files were last hashed, so that a start need not hash them again.
 *
 * <p>Of a whole package's data it watches the largest files and the folders, whose times show that a file was added,
 * removed or replaced. So the time of a start does not grow with the number of files.
 */
final class Stamp {
    private static final int MOST_DATA_FILES = 100;
    private static final int MOST_FOLDERS = 200;

    private final Bundle bundle;
    private final Path folder;
    private final Path path;

    Stamp(Bundle bundle, Path folder) {
        this.bundle = bundle;
        this.folder = folder;
        this.path = Support.beside(folder, ".checked");
    }

    /** Returns what the folder should hold. A whole package also depends on where it lies. */
    private String contents() {
        StringBuilder contents = new StringBuilder();
        if (bundle.fileList != null) {
            return contents.append(bundle.fileList.sha256).append(' ').append(folder.hashCode()).toString();
        }
        for (BundleFile file : bundle.files) {
            contents.append(file.sha256).append(' ');
        }
        return contents.toString();
    }

    /** Returns a line with the attributes that change with a file's contents, a space, and its name. */
    private String lineFor(String name) throws IOException {
        StringBuilder line = new StringBuilder();
        if (Platform.OS.equals("win")) {
            BasicFileAttributes attributes = Files.readAttributes(folder.resolve(name), BasicFileAttributes.class);
            line.append(attributes.size()).append(',').append(micros(attributes.lastModifiedTime()));
        } else {
            Map<String, Object> attributes = Files.readAttributes(folder.resolve(name), "unix:size,ino,ctime");
            line.append(attributes.get("size")).append(',').append(attributes.get("ino"));
            line.append(',').append(micros(attributes.get("ctime")));
        }
        return line.append(' ').append(name).toString();
    }

    private static long micros(Object time) {
        return ((FileTime) time).to(TimeUnit.MICROSECONDS);
    }

    boolean isCurrent() {
        boolean canExecute = !Platform.OS.equals("linux") || path.toFile().canExecute();
        if (Boolean.getBoolean(NativeLoader.PROPERTY_PREFIX + "verify") || !canExecute || !path.toFile().isFile()) {
            return false;
        }
        try (InputStream in = new FileInputStream(path.toFile())) {
            String[] lines = Support.text(in).split("\n");
            for (int i = 0; i < lines.length - 1; i++) {
                if (!lines[i].equals(lineFor(lines[i].substring(lines[i].indexOf(' ') + 1)))) {
                    return false;
                }
            }
            return lines.length > 1 && lines[lines.length - 1].equals(contents()); // it is last, so none is cut off
        } catch (IOException | InvalidPathException absent) {
            return false;
        }
    }

    void delete() throws IOException {
        Files.deleteIfExists(path);
    }

    /** The files must have been hashed. */
    void write(List<BundleFile> largestFirst) throws IOException {
        Set<String> watched = new LinkedHashSet<>();
        Set<String> folders = new LinkedHashSet<>();
        int dataFiles = 0;
        for (BundleFile file : largestFirst) {
            if (bundle.fileList == null || file.isExecutable || ++dataFiles <= MOST_DATA_FILES) {
                watched.add(file.name);
            } else if (folders.size() < MOST_FOLDERS && file.name.contains("/")) {
                folders.add(file.name.substring(0, file.name.lastIndexOf('/')));
            }
        }
        watched.addAll(folders);
        StringBuilder text = new StringBuilder();
        for (String name : watched) {
            text.append(lineFor(name)).append('\n');
        }
        Files.write(path, text.append(contents()).toString().getBytes(StandardCharsets.UTF_8));
        path.toFile().setExecutable(true);
    }
}
