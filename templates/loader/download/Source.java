package dev.packager.loader;

import java.io.IOException;
import java.io.InputStream;
import java.net.HttpURLConnection;
import java.net.URI;
import java.net.URLConnection;
import java.net.URLEncoder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.zip.GZIPInputStream;

/**
 * Downloads the libraries. With a complete cache it needs no network.
 *
 * <p>The cache is DJL's, and follows DJL's variables and its offline setting. The system property
 * {@code dev.packager.loader.url} names a mirror.
 */
final class Source {
    private static final String BASE_URL = "https://cdn.example.org";
    // The lines of each bundle follow a line that names its platform.
    private static final String[] LISTINGS = {};
    private static final String LISTINGS_RESOURCE = ""; // a loader that was compiled beforehand has them there
    private static final String[] CACHE_VARIABLES = {};
    private static final String CACHE_IN_HOME = ".shared";
    private static final String OFFLINE_VARIABLE = "EXAMPLE_OFFLINE";
    private static final String[] OFFLINE_PROPERTIES = {};
    private static final String PLATFORM = "platform ";
    private static final int ATTEMPTS = 4;
    private static final int MOST_REDIRECTS = 10;
    private static final int TIMEOUT_MILLIS = 60_000;
    private static final int PAUSE_MILLIS = 200;
    private static final int NETWORK_BUFFER_SIZE = 1 << 16;
    private static final List<Integer> REDIRECTS = Arrays.asList(301, 302, 303, 307, 308);
    private static final List<Integer> TRY_AGAIN_LATER = Arrays.asList(408, 429);

    private Source() {}

    /** Returns the cache that a variable or a property names, or else an empty text. */
    static String chosenCache() {
        for (String variable : CACHE_VARIABLES) {
            for (String value : new String[] {System.getenv(variable), System.getProperty(variable)}) {
                if (value != null && !value.isEmpty()) {
                    return value;
                }
            }
        }
        return "";
    }

    /** Returns the caches that DJL and {@code packager fetch} may have filled. */
    static List<Path> sharedCaches(Path home) {
        List<Path> caches = new ArrayList<>();
        for (Path parent : new Path[] {home, CacheRoot.path(System.getProperty("java.io.tmpdir"))}) {
            Path shared = parent == null ? null : parent.resolve(CACHE_IN_HOME);
            if (shared != null && (Files.isDirectory(shared) || (parent == home && Files.isWritable(home)))) {
                caches.add(shared);
            }
        }
        return caches;
    }

    private static String[] listings() {
        if (LISTINGS_RESOURCE.isEmpty()) {
            return LISTINGS;
        }
        try (InputStream in = NativeLoader.class.getResourceAsStream(LISTINGS_RESOURCE)) {
            return in == null ? LISTINGS : Support.text(in).split("\n");
        } catch (IOException error) {
            throw Support.failure("Cannot read " + LISTINGS_RESOURCE + " from the class path: " + error, error);
        }
    }

    static Bundle find(String classifier) {
        String[] lines = listings();
        int start = Arrays.asList(lines).indexOf(PLATFORM.concat(classifier));
        int end = start + 1;
        while (end < lines.length && !lines[end].startsWith(PLATFORM)) {
            end++;
        }
        return start < 0 ? null : new Bundle(Arrays.copyOfRange(lines, start, end));
    }

    static String whatThereIs() {
        List<String> platforms = new ArrayList<>();
        for (String line : listings()) {
            if (line.startsWith(PLATFORM)) {
                platforms.add(line.substring(PLATFORM.length()));
            }
        }
        return "This loader has " + String.join(", ", platforms) + ".";
    }

    private static boolean isOffline() {
        String value = System.getenv(OFFLINE_VARIABLE);
        for (String property : OFFLINE_PROPERTIES) {
            value = value == null ? System.getProperty(property) : value;
        }
        return Boolean.parseBoolean(value);
    }

    static void fetch(Bundle bundle, BundleFile file, Path target) throws IOException {
        String path = file.ownPath != null
                ? file.ownPath
                : bundle.source + "/" + URLEncoder.encode(file.name, "UTF-8").replace("+", "%20").replace("%2F", "/")
                        + ".gz";
        String base = System.getProperty(NativeLoader.PROPERTY_PREFIX + "url", BASE_URL);
        if (base.isEmpty()) {
            throw new SourceException("it lacks " + file.name + ". Put the native jar on the class path, fill the "
                    + "cache with `packager fetch`, or give the address where the bundles are published with -D"
                    + NativeLoader.PROPERTY_PREFIX + "url=URL", null);
        }
        String url = base.replaceAll("/+$", "") + "/" + path;
        for (int attempt = 1; ; attempt++) {
            try (InputStream in = open(url)) {
                file.save(in, target);
                return;
            } catch (SourceException error) {
                if (attempt == ATTEMPTS || error instanceof LastingException) {
                    throw new SourceException(
                            "cannot get " + file.name + " from " + url + ": " + error.getMessage(), error);
                }
            }
            try {
                Thread.sleep((long) PAUSE_MILLIS * attempt * attempt);
            } catch (InterruptedException error) {
                throw new SourceException("interrupted while getting " + file.name, error);
            }
        }
    }

    private static InputStream open(String url) throws SourceException {
        try {
            URLConnection connection = connect(URI.create(url));
            InputStream body = connection.getInputStream();
            // A server may label a .gz file as gzip-encoded too. It is compressed only once all the same.
            boolean isCompressed = url.endsWith(".gz") || "gzip".equalsIgnoreCase(connection.getContentEncoding());
            return isCompressed ? new GZIPInputStream(body, NETWORK_BUFFER_SIZE) : body;
        } catch (SourceException error) {
            throw error;
        } catch (IOException | IllegalArgumentException error) {
            throw new SourceException(error.toString(), error);
        }
    }

    /** Follows redirects itself, since Java follows neither a 308 nor a change from http to https. */
    private static URLConnection connect(URI first) throws IOException {
        URI uri = first;
        for (int redirects = 0; redirects <= MOST_REDIRECTS; redirects++) {
            URLConnection connection = uri.toURL().openConnection();
            if (!(connection instanceof HttpURLConnection)) {
                if (uri != first) {
                    throw new LastingException("it redirects to a " + uri.getScheme() + " URL");
                }
                return connection;
            }
            if (isOffline()) {
                throw new LastingException("offline mode is on. Fill the cache with `packager fetch`");
            }
            HttpURLConnection http = (HttpURLConnection) connection;
            http.setInstanceFollowRedirects(false);
            http.setConnectTimeout(TIMEOUT_MILLIS);
            http.setReadTimeout(TIMEOUT_MILLIS);
            int status = http.getResponseCode();
            if (status == HttpURLConnection.HTTP_OK) {
                return http;
            }
            String location = http.getHeaderField("Location");
            http.disconnect();
            if (!REDIRECTS.contains(status) || location == null) {
                String answer = "the server answered HTTP " + status;
                boolean mayPass = status >= HttpURLConnection.HTTP_INTERNAL_ERROR || TRY_AGAIN_LATER.contains(status);
                throw mayPass ? new SourceException(answer, null) : new LastingException(answer);
            }
            uri = uri.resolve(location);
        }
        throw new LastingException("it redirects more than " + MOST_REDIRECTS + " times");
    }

    /** Another attempt would end in the same way. */
    private static final class LastingException extends SourceException {
        private static final long serialVersionUID = 1;

        LastingException(String message) {
            super(message, null);
        }
    }
}
