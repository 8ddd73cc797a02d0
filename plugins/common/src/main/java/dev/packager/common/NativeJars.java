package dev.packager.common;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;

/** The jars that `packager bundle --jar` writes. */
public final class NativeJars {
    public static final String API = "api";

    private NativeJars() {}

    /** Removes those of an earlier build, which may be of another version. */
    public static void clear(Path dist) throws IOException {
        if (Files.isDirectory(dist.resolve("maven"))) {
            Folders.remove(dist.resolve("maven"));
        }
    }

    /** Tells whether a classifier is that of the API, or of a jar that has every platform. */
    public static boolean isForAllPlatforms(String classifier) {
        return classifier.matches("natives-\\w+|" + API);
    }

    /** Unpacks the API, and the jars that have every platform, into a folder of classes. */
    public static void unpack(Path dist, Path folder) throws IOException {
        for (Map.Entry<String, Path> jar : byClassifier(dist).entrySet()) {
            if (isForAllPlatforms(jar.getKey())) {
                Folders.unpack(jar.getValue(), folder);
            }
        }
    }

    /** By the classifier that each gets in the project: natives-cpu, natives-cpu-linux-x86_64, api, api-sources and so on. */
    public static Map<String, Path> byClassifier(Path dist) throws IOException {
        Map<String, Path> jars = new TreeMap<>();
        try (Stream<Path> paths = Files.walk(dist.resolve("maven"))) {
            paths.filter(path -> path.toString().endsWith(".jar")).forEach(path -> {
                String version = path.getParent().getFileName().toString();
                String artifact = path.getParent().getParent().getFileName().toString();
                String kind = artifact.substring(artifact.lastIndexOf('-') + 1); // a flavor, or api
                String name = path.getFileName().toString();
                String ending = name.substring((artifact + "-" + version).length(), name.length() - ".jar".length());
                if (kind.equals(API)) {
                    jars.put(API + ending, path);
                } else if (!ending.matches("-sources|-javadoc")) {
                    jars.put("natives-" + kind + ending, path);
                }
            });
        }
        return jars;
    }
}
