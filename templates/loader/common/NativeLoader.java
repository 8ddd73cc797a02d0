package dev.packager.loader;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Map;

/**
 * Installs and loads the native libraries of one product.
 *
 * <p>System properties: {@code dev.packager.loader.flavor} chooses a flavor other than {@code cpu},
 * {@code dev.packager.loader.cache} names the folder to install into, and {@code dev.packager.loader.verify=true}
 * hashes every file at every start. Otherwise a file is hashed when its size, times or identity have changed.
 */
public final class NativeLoader {
    // A start with a complete cache uses no lambda, and joins no text with +. The first of either costs 20 ms or more.

    static final String PRODUCT = "example";
    static final String PROPERTY_PREFIX = "dev.packager.loader.";
    private static final int MOST_CLASS_LOADERS = 64;

    private static String loadedClassifier;
    private static Bundle loadedBundle;
    private static Path loadedFolder;

    private NativeLoader() {}

    /** Tells whether there is a bundle of a flavor, such as {@code cpu}, for this machine. It loads nothing. */
    public static boolean isAvailable(String flavor) {
        return Source.find(Platform.classifier(flavor)) != null;
    }

    /** Loads the bundle for this machine, once, and returns its folder. */
    public static Path load() {
        return load(System.getProperty(PROPERTY_PREFIX + "flavor", "cpu"));
    }

    /**
     * Loads one flavor, such as {@code cpu} or {@code cu118}, and returns its folder.
     *
     * @throws UnsatisfiedLinkError naming the file that failed, and why
     */
    public static synchronized Path load(String flavor) {
        String classifier = Platform.classifier(flavor);
        if (classifier.equals(loadedClassifier)) {
            return loadedFolder;
        }
        if (loadedClassifier != null) {
            throw new UnsatisfiedLinkError(loadedClassifier + " is loaded already, and a JVM can hold only one.");
        }
        Bundle bundle = Source.find(classifier);
        if (bundle == null) {
            String musl = classifier.contains("-musl-")
                    ? " This system has musl, as Alpine does, and libraries for glibc do not suit it." : "";
            throw new UnsatisfiedLinkError(
                    "There is no bundle for " + classifier + "." + musl + " " + Source.whatThereIs());
        }
        loadedClassifier = classifier; // now, because JNI_OnLoad may initialise a class that calls this again
        loadedBundle = bundle;
        boolean wasInterrupted = Thread.interrupted(); // file locks and channels refuse an interrupted thread
        try {
            installAndLoad(bundle);
        } catch (RuntimeException | Error error) {
            loadedClassifier = null;
            loadedBundle = null;
            throw error;
        } finally {
            if (wasInterrupted) {
                Thread.currentThread().interrupt();
            }
        }
        return loadedFolder;
    }

    /** Loads the bundle, and returns the file of one of its {@code libraries}, such as {@code archive}. */
    public static synchronized Path library(String name) {
        return named("library", name, loaded().libraries);
    }

    /** Loads the bundle, and returns one of its files or folders, such as {@code share/tessdata}. */
    public static synchronized Path file(String path) {
        loaded();
        Path file = loadedFolder.resolve(path).normalize();
        if (Platform.OS.equals("win") && !Files.exists(file)) { // a bundle may have kept conda's folder
            file = loadedFolder.resolve("Library").resolve(path).normalize();
        }
        if (!file.startsWith(loadedFolder.normalize()) || !Files.exists(file)) {
            throw new IllegalArgumentException(PRODUCT + " has no file " + path + ". Give a path below " + loadedFolder
                    + ", or add the file to `data` in its product file.");
        }
        return file;
    }

    /**
     * Loads the bundle, and prepares to start one of its {@code programs} with the bundle's environment.
     *
     * <p>Further arguments can be added to the builder's {@code command()}.
     */
    public static synchronized ProcessBuilder program(String name, String... arguments) {
        ProcessBuilder builder = new ProcessBuilder(named("program", name, loaded().programs).toString());
        builder.command().addAll(Arrays.asList(arguments));
        builder.environment().putAll(loadedBundle.variablesFor(loadedFolder));
        return builder;
    }

    private static Bundle loaded() {
        if (loadedBundle == null) {
            load();
        }
        return loadedBundle;
    }

    private static Path named(String kind, String name, Map<String, String> paths) {
        if (!paths.containsKey(name)) {
            throw new IllegalArgumentException(PRODUCT + " has no " + kind + " called " + name + ". It has: "
                    + paths.keySet() + ". Add it to its product file.");
        }
        return loadedFolder.resolve(paths.get(name));
    }

    /** A JVM gives each library file to one class loader only, so each further class loader gets a copy. */
    private static void installAndLoad(Bundle bundle) {
        Path original = null;
        for (int copy = 1; copy <= MOST_CLASS_LOADERS; copy++) {
            Path folder = Installation.of(bundle, copy, original);
            loadedFolder = folder;
            if (loadFrom(bundle, folder)) {
                return;
            }
            original = original == null ? folder : original;
        }
        throw new UnsatisfiedLinkError(MOST_CLASS_LOADERS + " class loaders hold " + PRODUCT + " already. "
                + "If they are of earlier deployments, something keeps them from being collected. Restart the JVM.");
    }

    /** Returns false if another class loader has these files. */
    private static boolean loadFrom(Bundle bundle, Path folder) {
        String loading = bundle.helper;
        try {
            if (bundle.fileList == null && Platform.OS.equals("linux")) {
                OtherReleases.refuseIfLoaded(bundle, folder);
            }
            if (bundle.helper != null && bundle.format == 2) {
                Names.loadHelperOfFormat2(bundle, folder);
            } else if (bundle.helper != null) {
                Names.register(bundle, folder);
            }
            for (String name : bundle.loads) {
                loading = name;
                System.load(folder.resolve(name).toString());
            }
            return true;
        } catch (Names.Refusal refusal) {
            throw refusal;
        } catch (UnsatisfiedLinkError error) {
            if (String.valueOf(error.getMessage()).contains("in another classloader")) {
                return false;
            }
            String host = bundle.host.isEmpty() ? "" : " This machine must supply: " + bundle.host + ".";
            throw Support.failure("Cannot load " + loading + ": " + error.getMessage() + "." + host
                    + " For the cause, run: packager verify-load \"" + folder + "\"", error);
        }
    }
}
