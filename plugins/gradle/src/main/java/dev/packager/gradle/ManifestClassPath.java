package dev.packager.gradle;

import java.io.File;
import java.io.IOException;
import java.net.URI;
import java.util.LinkedHashSet;
import java.util.Set;
import java.util.jar.Attributes;
import java.util.jar.JarFile;
import java.util.jar.Manifest;
import org.gradle.api.file.FileSystemLocation;

/** Follows the Class-Path of jars, so that Gradle notices a change in a file that only a manifest names. */
final class ManifestClassPath {
    private ManifestClassPath() {}

    static Set<File> filesNamedBy(Set<FileSystemLocation> classPath) {
        Set<File> found = new LinkedHashSet<>();
        classPath.forEach(entry -> follow(entry.getAsFile(), found));
        return found;
    }

    private static void follow(File jar, Set<File> found) {
        for (String entry : classPathOf(jar).split(" ")) {
            try {
                URI place = jar.getCanonicalFile().toURI().resolve(entry.replace("[", "%5B").replace("]", "%5D"));
                if (!entry.isEmpty() && found.add(new File(place))) {
                    follow(new File(place), found);
                }
            } catch (IOException | IllegalArgumentException noFile) {
                // Java ignores such an entry too.
            }
        }
    }

    private static String classPathOf(File file) {
        try (JarFile jar = new JarFile(file, false)) {
            Manifest manifest = jar.getManifest();
            String value = manifest == null ? null : manifest.getMainAttributes().getValue(Attributes.Name.CLASS_PATH);
            return value == null ? "" : value;
        } catch (IOException noJar) {
            return "";
        }
    }
}
