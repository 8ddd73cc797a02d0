package dev.packager.paddle;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Loads Paddle's native libraries. {@link Predictor} does that by itself.
 *
 * <p>They come from a native jar on the class path. Without one they come from DJL's cache, and are downloaded into it
 * from the address in the system property {@code dev.packager.paddle.url}. The property
 * {@code dev.packager.paddle.flavor} chooses a flavor, such as {@code cu118}. The default is that of the native jar,
 * or else {@code cpu}.
 */
public final class Paddle {
    private static final String FLAVOR = "dev.packager.paddle.flavor";
    private static final String CPU = "cpu";
    // Separated by spaces, with the CPU last. This and the next are filled in when the jar is written.
    private static final String FLAVORS = "@flavors@";
    private static final String RELEASE = "@version@";

    private static String version;
    private static String flavor; // null for libraries that the application has named itself

    private Paddle() {}

    /**
     * Loads the libraries, once.
     *
     * @throws UnsatisfiedLinkError naming the file that failed, and why
     */
    public static synchronized void load() {
        if (version != null) {
            return;
        }
        String chosen = System.getProperty(FLAVOR, flavorOnClassPath());
        Path folder = NativeLoader.isAvailable(chosen) ? NativeLoader.load(chosen) : DownloadingLoader.load(chosen);
        Path bridge = folder.resolve(System.mapLibraryName("paddle_bridge"));
        if (!Files.isRegularFile(bridge)) {
            throw new UnsatisfiedLinkError(folder + " holds a bundle with no bridge, which this library cannot call. "
                    + "Use the native jar of Paddle " + RELEASE + " that was written together with paddle-engine.");
        }
        load(folder.resolve(System.mapLibraryName("paddle_inference")), bridge);
        flavor = chosen;
    }

    /** Loads a Paddle that is installed already, by the paths of its main library and of the bridge. */
    public static synchronized void load(Path mainLibrary, Path bridge) {
        if (version != null) {
            throw new IllegalStateException("Paddle is loaded already.");
        }
        System.load(mainLibrary.toAbsolutePath().toString());
        System.load(bridge.toAbsolutePath().toString());
        Matcher number = Pattern.compile("version: *(\\S+)").matcher(Bridge.open(mainLibrary.toAbsolutePath().toString()));
        version = number.find() && !number.group(1).equals("0.0.0") ? number.group(1) : RELEASE;
    }

    private static String flavorOnClassPath() {
        for (String each : FLAVORS.split(" ")) {
            if (NativeLoader.isAvailable(each)) {
                return each;
            }
        }
        return CPU;
    }

    /** Loads the libraries, and returns Paddle's version, such as {@code 3.3.1}. */
    public static synchronized String version() {
        load();
        return version;
    }

    /** Loads the libraries, and tells whether they are those of a CUDA bundle. */
    public static synchronized boolean hasCuda() {
        load();
        return flavor != null && flavor.startsWith("cu");
    }

    /** Paddle itself would log an error, and run on the CPU. */
    static synchronized void requireCuda() {
        if (flavor != null && !hasCuda()) {
            throw new PaddleException("A GPU was asked for, and the bundle that is loaded is for the CPU. Put a CUDA "
                    + "jar on the class path, or choose a flavor with -D" + FLAVOR + "=cu118.");
        }
    }
}
