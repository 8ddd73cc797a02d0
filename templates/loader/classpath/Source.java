package dev.packager.loader;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** Takes the libraries from the product's jar, on the class path or the module path. */
final class Source {
    static final boolean REMOVES_OLD_RELEASES = true;
    private static final String[] SYSTEMS = {"linux", "linux-musl", "win", "osx"};
    private static final String[] CPUS = {"x86_64", "aarch64"};

    private Source() {}

    /** No other program shares this loader's cache, so only its own property can name one. */
    static String chosenCache() {
        return "";
    }

    static List<Path> sharedCaches(Path home) {
        return new ArrayList<>();
    }

    static Bundle find(String classifier) {
        String name = String.join("", "META-INF/packager/", NativeLoader.PRODUCT, "/", classifier, ".txt");
        try (InputStream listing = resource(name)) {
            return listing == null ? null : new Bundle(Support.text(listing).split("\n"));
        } catch (IOException error) {
            throw Support.failure("Cannot read " + name + " from the class path: " + error, error);
        }
    }

    static String whatThereIs() {
        List<String> found = new ArrayList<>();
        for (String system : SYSTEMS) {
            for (String cpu : CPUS) {
                if (find("cpu-" + system + "-" + cpu) != null) {
                    found.add("cpu-" + system + "-" + cpu);
                }
            }
        }
        if (found.isEmpty()) {
            return "Add the jar " + NativeLoader.PRODUCT + "-native-cpu to the class path."
                    + " On the module path, add it with --add-modules.";
        }
        return "The class path has " + NativeLoader.PRODUCT + " for " + found + ".";
    }

    static void fetch(Bundle bundle, BundleFile file, Path target) throws IOException {
        String name = bundle.source + "/" + file.name;
        try (InputStream in = resource(name)) {
            if (in == null) {
                throw new SourceException("it is not there", null);
            }
            file.save(in, target);
        } catch (SourceException error) {
            throw new SourceException("cannot get " + name + " from the class path: " + error.getMessage()
                    + ". If the jar was repackaged, check that the build neither drops nor filters it", error);
        }
    }

    private static InputStream resource(String name) {
        ClassLoader loader = NativeLoader.class.getClassLoader();
        return loader == null ? ClassLoader.getSystemResourceAsStream(name) : loader.getResourceAsStream(name);
    }
}
