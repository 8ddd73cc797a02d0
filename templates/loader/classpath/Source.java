package dev.packager.loader;

import java.io.File;
import java.io.FilterInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.net.URL;
import java.net.URLConnection;
import java.nio.file.Path;
import java.security.CodeSource;
import java.util.ArrayList;
import java.util.Enumeration;
import java.util.List;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;

/** Takes the libraries from the product's jar, on the class path or the module path. */
final class Source {
    // The jars' Maven group and a dot. If it is empty, the loader takes the product of any group.
    private static final String GROUP = "";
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
        String name = String.join("", "META-INF/packager/", GROUP, NativeLoader.PRODUCT, "/", classifier, ".txt");
        try (InputStream in = resource(name)) {
            if (in == null) {
                return null;
            }
            String listing = Support.text(in);
            if (GROUP.isEmpty()) {
                refuseOtherPublishers(name, listing);
            }
            return new Bundle(listing.split("\n"));
        } catch (IOException error) {
            throw Support.failure("Cannot read " + name + " from the class path: " + error, error);
        }
    }

    /** Two releases of one publisher are no such case: the first on the class path counts, as it does for classes. */
    private static void refuseOtherPublishers(String name, String listing) throws IOException {
        String source = new Bundle(listing.split("\n")).source;
        for (Enumeration<URL> all = classLoader().getResources(name); all.hasMoreElements(); ) {
            URL other = all.nextElement();
            try (InputStream in = open(other)) {
                if (!new Bundle(Support.text(in).split("\n")).source.equals(source)) {
                    throw new UnsatisfiedLinkError("The class path has " + NativeLoader.PRODUCT + " from several "
                            + "publishers, one of them in " + other + ". Generate this loader with --jar-group.");
                }
            }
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

    private static ClassLoader classLoader() {
        ClassLoader loader = NativeLoader.class.getClassLoader();
        return loader == null ? ClassLoader.getSystemClassLoader() : loader;
    }

    /** The JVM's cache of open jars is shared by all class loaders, and would keep a redeployed jar's old content. */
    private static InputStream open(URL url) throws IOException {
        URLConnection connection = url.openConnection();
        connection.setUseCaches(false);
        return connection.getInputStream();
    }

    private static InputStream resource(String name) throws IOException {
        InputStream in = fromOwnJar(name);
        in = in == null ? classLoader().getResourceAsStream(name) : in;
        if (in != null) {
            return in;
        }
        // The jars of all platforms are one module. The JVM sees only the first of them on the module path.
        for (String entry : System.getProperty("jdk.module.path", "").split(File.pathSeparator)) {
            in = in == null ? fromJar(new File(entry), name) : in;
        }
        return in;
    }

    /** Its own jar comes first, so that a loader never takes the files of another release. */
    private static InputStream fromOwnJar(String name) throws IOException {
        CodeSource code = NativeLoader.class.getProtectionDomain().getCodeSource();
        URL location = code == null ? null : code.getLocation();
        boolean isPlainFile = location != null && location.getProtocol().equals("file");
        return isPlainFile && location.getPath().indexOf('%') < 0 ? fromJar(new File(location.getPath()), name) : null;
    }

    private static InputStream fromJar(File file, String name) throws IOException {
        if (!file.isFile() || !file.getName().endsWith(".jar")) {
            return null;
        }
        final ZipFile jar = new ZipFile(file);
        ZipEntry entry = jar.getEntry(name);
        if (entry == null) {
            jar.close();
            return null;
        }
        return new FilterInputStream(jar.getInputStream(entry)) {
            @Override
            public void close() throws IOException {
                jar.close();
            }
        };
    }
}
