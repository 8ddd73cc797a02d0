package dev.packager.loader;

import java.io.IOException;
import java.io.InputStream;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/** Fills one folder with a bundle's files, and repairs it. Any number of JVMs may do so at once. */
final class Installer {
    private final Bundle bundle;
    private final Path folder;
    private final Stamp stamp;

    Installer(Bundle bundle, Path folder) {
        this.bundle = bundle;
        this.folder = folder;
        this.stamp = new Stamp(bundle, folder);
    }

    /**
     * Makes the folder complete. The files are copied from {@code original} if that is not null.
     *
     * @return false, with nothing changed, if the folder was installed for another path
     */
    boolean install(Path original) throws IOException {
        if (Files.isDirectory(folder) && !Files.isWritable(folder.getParent())) {
            boolean hasList = bundle.fileList == null || bundle.fileList.isIntactIn(folder);
            if (hasList && stale(filesListedIn(folder)).isEmpty()) {
                return true;
            }
            boolean isAnothers = hasList && isForAnotherPath(filesListedIn(folder));
            throw new IOException("it is read-only, and its files "
                    + (isAnothers ? "were installed for another folder" : "are not the right ones"));
        }
        Files.createDirectories(folder.getParent());
        Path lock = Support.beside(folder, ".lock"); // `packager fetch` uses the same lock and staging folder
        // A file lock belongs to the whole JVM. An interned string is one monitor for all its class loaders.
        synchronized (lock.toString().intern()) {
            try (FileChannel channel = FileChannel.open(lock, StandardOpenOption.CREATE, StandardOpenOption.WRITE)) {
                channel.lock();
                requireExecutable(lock);
                return stamp.isCurrent() || repair(original);
            }
        }
    }

    /** Such a folder may be in use, through that other path. */
    private boolean isForAnotherPath(List<BundleFile> files) {
        boolean hasSuchAFile = false;
        for (BundleFile file : files) {
            if (file.slots != null && file.isIntactIn(folder)) {
                return false;
            }
            hasSuchAFile = hasSuchAFile || file.isForAnotherFolderThan(folder);
        }
        return hasSuchAFile;
    }

    /** On a noexec mount, no file counts as executable whatever its mode. */
    private static void requireExecutable(Path file) throws IOException {
        if (Platform.OS.equals("linux") && file.toFile().setExecutable(true) && !Files.isExecutable(file)) {
            throw new IOException("it is mounted noexec");
        }
    }

    /** Returns all the bundle's files. A whole package's list of them must lie in {@code place}, and be intact. */
    private List<BundleFile> filesListedIn(Path place) throws IOException {
        if (bundle.fileList == null) {
            return bundle.files;
        }
        try (InputStream in = bundle.fileList.openIn(place)) {
            List<BundleFile> files = new Bundle(Support.text(in).split("\n")).files;
            for (BundleFile file : files) {
                folder.resolve(file.name);
            }
            files.add(bundle.fileList);
            return files;
        } catch (InvalidPathException error) {
            throw new SourceException("this JVM cannot spell the name " + error.getInput()
                    + ". Start it with a UTF-8 locale, such as LC_ALL=C.UTF-8", error);
        }
    }

    private boolean repair(Path original) throws IOException {
        Path staging = Support.beside(folder, ".tmp");
        Support.delete(staging);
        try {
            Files.createDirectory(staging);
            boolean hasList = bundle.fileList == null || bundle.fileList.isIntactIn(folder);
            if (!hasList) {
                new Copy(bundle.fileList, original, staging).call();
            }
            List<BundleFile> files = filesListedIn(hasList ? folder : staging);
            if (isForAnotherPath(files)) {
                return false;
            }
            stamp.delete();
            List<BundleFile> stale = stale(files);
            if (!stale.isEmpty()) {
                if (bundle.manifest != null && original == null) { // it is not needed, so its absence is no damage
                    stale.add(bundle.manifest);
                }
                List<Callable<Boolean>> tasks = new ArrayList<>();
                for (BundleFile file : stale) {
                    if (file.sameAs == null) {
                        tasks.add(new Copy(file, original, staging));
                    }
                }
                runAll(tasks);
                linkEqualFiles(staging, stale);
                moveIn(staging, stale);
            }
            stamp.write(files);
            return true;
        } finally {
            Support.delete(staging);
        }
    }

    /** A file that is not in {@code staging} is intact in the folder. */
    private void linkEqualFiles(Path staging, List<BundleFile> files) throws IOException {
        for (BundleFile file : files) {
            if (file.sameAs != null) {
                Path link = staging.resolve(file.name);
                Path stored = (Files.exists(staging.resolve(file.sameAs)) ? staging : folder).resolve(file.sameAs);
                Files.createDirectories(link.getParent());
                try {
                    Files.createLink(link, stored);
                } catch (IOException | UnsupportedOperationException noLinks) {
                    Files.copy(stored, link, StandardCopyOption.COPY_ATTRIBUTES);
                }
            }
        }
    }

    /** Returns the files that are absent or damaged. */
    private List<BundleFile> stale(List<BundleFile> files) throws IOException {
        if (!Files.isDirectory(folder)) {
            return new ArrayList<>(files);
        }
        List<Callable<Boolean>> tasks = new ArrayList<>();
        for (BundleFile file : files) {
            tasks.add(new Check(file));
        }
        List<Boolean> intact = runAll(tasks);
        List<BundleFile> stale = new ArrayList<>();
        for (int i = 0; i < intact.size(); i++) {
            if (!intact.get(i)) {
                stale.add(files.get(i));
            }
        }
        return stale;
    }

    private final class Check implements Callable<Boolean> {
        private final BundleFile file;

        Check(BundleFile file) {
            this.file = file;
        }

        @Override
        public Boolean call() {
            return file.isIntactIn(folder);
        }
    }

    private final class Copy implements Callable<Boolean> {
        private final BundleFile file;
        private final Path original;
        private final Path target;

        Copy(BundleFile file, Path original, Path staging) {
            this.file = file;
            this.original = original;
            this.target = staging.resolve(file.name);
        }

        @Override
        public Boolean call() throws IOException {
            target.toFile().getParentFile().mkdirs();
            if (original == null) {
                Source.fetch(bundle, file, target);
            } else {
                try (InputStream in = file.openIn(original)) {
                    file.save(in, target);
                }
            }
            file.finish(target, folder);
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
    private void moveIn(Path staging, List<BundleFile> files) throws IOException {
        if (!Files.isDirectory(folder)) {
            Files.deleteIfExists(folder);
            Files.move(staging, folder, StandardCopyOption.ATOMIC_MOVE);
            return;
        }
        List<String> names = new ArrayList<>();
        for (BundleFile file : files) {
            names.add(file.name);
        }
        if (names.remove(bundle.main)) {
            names.add(bundle.main);
        }
        for (String name : names) {
            makeRoomFor(folder.resolve(name));
            Files.move(staging.resolve(name), folder.resolve(name), StandardCopyOption.ATOMIC_MOVE);
        }
    }

    /** Makes the folders above a file. A file or a symbolic link that has taken the place of one is removed. */
    private void makeRoomFor(Path file) throws IOException {
        Path parent = file.getParent();
        if (!parent.equals(folder)) {
            makeRoomFor(parent);
            if (!Files.isDirectory(parent, LinkOption.NOFOLLOW_LINKS)) {
                Files.deleteIfExists(parent);
                Files.createDirectory(parent);
            }
        }
    }
}
