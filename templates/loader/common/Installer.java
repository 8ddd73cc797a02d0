package dev.packager.loader;

import java.io.IOException;
import java.io.InputStream;
import java.nio.channels.FileChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.BasicFileAttributes;
import java.nio.file.attribute.FileTime;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;

/** Fills one folder with a bundle's files, and repairs it. Any number of JVMs may do so at once. */
final class Installer {
    private final Bundle bundle;
    private final Path folder;

    Installer(Bundle bundle, Path folder) {
        this.bundle = bundle;
        this.folder = folder;
    }

    /** Makes the folder complete. The files are copied from {@code original} if that is not null. */
    void install(Path original) throws IOException {
        if (!Boolean.getBoolean(NativeLoader.PROPERTY_PREFIX + "verify") && isAsLastChecked()) {
            return;
        }
        if (Files.isDirectory(folder) && !Files.isWritable(folder.getParent())) {
            if (!stale().isEmpty()) {
                throw new IOException("it is read-only, and its files are not the right ones");
            }
            return;
        }
        Files.createDirectories(folder.getParent());
        Path lock = beside(".lock"); // `packager fetch` uses the same lock and staging folder
        // A file lock belongs to the whole JVM. An interned string is one monitor for all its class loaders.
        synchronized (lock.toString().intern()) {
            try (FileChannel channel = FileChannel.open(lock, StandardOpenOption.CREATE, StandardOpenOption.WRITE)) {
                channel.lock();
                requireExecutable(lock);
                if (Boolean.getBoolean(NativeLoader.PROPERTY_PREFIX + "verify") || !isAsLastChecked()) {
                    repair(original);
                }
            }
        }
    }

    /** On a noexec mount, no file counts as executable whatever its mode. */
    private static void requireExecutable(Path file) throws IOException {
        if (Platform.OS.equals("linux") && file.toFile().setExecutable(true) && !Files.isExecutable(file)) {
            throw new IOException("it is mounted noexec");
        }
    }

    private void repair(Path original) throws IOException {
        Path staging = beside(".tmp");
        Path stamp = beside(".checked");
        Files.deleteIfExists(stamp);
        delete(staging);
        List<BundleFile> stale = stale();
        if (!stale.isEmpty()) {
            if (bundle.manifest != null) { // it is not needed to load, so its absence alone is no damage
                stale.add(bundle.manifest);
            }
            try {
                Files.createDirectory(staging);
                List<Callable<Boolean>> tasks = new ArrayList<>();
                for (BundleFile file : stale) {
                    tasks.add(new Copy(bundle, file, original, staging.resolve(file.name)));
                }
                runAll(tasks);
                moveIn(staging, folder, bundle.main);
            } finally {
                delete(staging);
            }
        }
        Files.write(stamp, state());
        stamp.toFile().setExecutable(true);
    }

    private Path beside(String suffix) {
        return folder.resolveSibling(String.join("", ".", folder.getFileName().toString(), suffix));
    }

    /** Returns the hashes that the files should have, and the attributes that change with their contents. */
    private byte[] state() throws IOException {
        StringBuilder state = new StringBuilder();
        for (BundleFile file : bundle.files) {
            Path path = folder.resolve(file.name);
            state.append(file.sha256);
            if (Platform.OS.equals("win")) {
                BasicFileAttributes attributes = Files.readAttributes(path, BasicFileAttributes.class);
                state.append(' ').append(attributes.size()).append(' ').append(micros(attributes.lastModifiedTime()));
            } else {
                Map<String, Object> attributes = Files.readAttributes(path, "unix:size,ino,ctime");
                state.append(' ').append(attributes.get("size")).append(' ').append(attributes.get("ino"));
                state.append(' ').append(micros(attributes.get("ctime")));
            }
            state.append('\n');
        }
        return state.toString().getBytes(StandardCharsets.UTF_8);
    }

    private static long micros(Object time) {
        return ((FileTime) time).to(TimeUnit.MICROSECONDS);
    }

    private boolean isAsLastChecked() {
        Path stamp = beside(".checked");
        boolean canExecute = !Platform.OS.equals("linux") || Files.isExecutable(stamp);
        try {
            return canExecute && Files.isRegularFile(stamp) && Arrays.equals(Files.readAllBytes(stamp), state());
        } catch (IOException absent) {
            return false;
        }
    }

    /** Returns the files that are absent or damaged. */
    private List<BundleFile> stale() throws IOException {
        if (!Files.isDirectory(folder)) {
            return new ArrayList<>(bundle.files);
        }
        List<Callable<Boolean>> tasks = new ArrayList<>();
        for (BundleFile file : bundle.files) {
            tasks.add(new Check(file, folder.resolve(file.name)));
        }
        List<Boolean> intact = runAll(tasks);
        List<BundleFile> stale = new ArrayList<>();
        for (int i = 0; i < intact.size(); i++) {
            if (!intact.get(i)) {
                stale.add(bundle.files.get(i));
            }
        }
        return stale;
    }

    private static final class Check implements Callable<Boolean> {
        private final BundleFile file;
        private final Path path;

        Check(BundleFile file, Path path) {
            this.file = file;
            this.path = path;
        }

        @Override
        public Boolean call() {
            if (!Files.isRegularFile(path)) { // reading a FIFO would block
                return false;
            }
            try (InputStream in = Files.newInputStream(path)) {
                file.check(in, null);
                return true;
            } catch (IOException damaged) {
                return false;
            }
        }
    }

    private static final class Copy implements Callable<Boolean> {
        private final Bundle bundle;
        private final BundleFile file;
        private final Path original;
        private final Path target;

        Copy(Bundle bundle, BundleFile file, Path original, Path target) {
            this.bundle = bundle;
            this.file = file;
            this.original = original;
            this.target = target;
        }

        @Override
        public Boolean call() throws IOException {
            if (original == null) {
                Source.fetch(bundle, file, target);
            } else if (file != bundle.manifest) {
                try (InputStream in = Files.newInputStream(original.resolve(file.name))) {
                    file.save(in, target);
                }
            }
            return true;
        }
    }

    private static List<Boolean> runAll(List<Callable<Boolean>> tasks) throws IOException {
        ExecutorService pool = Executors.newFixedThreadPool(Math.max(2, Runtime.getRuntime().availableProcessors()));
        try {
            List<Boolean> results = new ArrayList<>();
            for (Future<Boolean> future : pool.invokeAll(tasks)) {
                results.add(future.get());
            }
            return results;
        } catch (ExecutionException error) {
            throw error.getCause() instanceof IOException ? (IOException) error.getCause() : new IOException(error);
        } catch (InterruptedException error) {
            Thread.currentThread().interrupt();
            throw new SourceException("the thread was interrupted", error);
        } finally {
            pool.shutdownNow();
        }
    }

    /** A client treats a folder that has the main library as complete, so that file comes last. */
    private static void moveIn(Path staging, Path folder, String main) throws IOException {
        if (!Files.isDirectory(folder)) {
            Files.deleteIfExists(folder);
            Files.move(staging, folder, StandardCopyOption.ATOMIC_MOVE);
            return;
        }
        List<Path> files = list(staging);
        if (files.remove(staging.resolve(main))) {
            files.add(staging.resolve(main));
        }
        for (Path file : files) {
            Files.move(file, folder.resolve(file.getFileName()), StandardCopyOption.ATOMIC_MOVE);
        }
    }

    private static List<Path> list(Path folder) throws IOException {
        List<Path> files = new ArrayList<>();
        try (DirectoryStream<Path> stream = Files.newDirectoryStream(folder)) {
            for (Path file : stream) {
                files.add(file);
            }
        }
        return files;
    }

    private static void delete(Path staging) throws IOException {
        if (Files.isDirectory(staging, LinkOption.NOFOLLOW_LINKS)) {
            for (Path file : list(staging)) {
                Files.delete(file);
            }
        }
        Files.deleteIfExists(staging);
    }
}
