package dev.packager.gradle;

import dev.packager.common.ClassPathFile;
import java.io.File;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.gradle.api.file.ConfigurableFileCollection;
import org.gradle.api.file.FileCollection;
import org.gradle.api.provider.MapProperty;
import org.gradle.api.tasks.Classpath;
import org.gradle.api.tasks.Input;
import org.gradle.api.tasks.InputFiles;
import org.gradle.api.tasks.PathSensitive;
import org.gradle.api.tasks.PathSensitivity;
import org.gradle.work.DisableCachingByDefault;

/** A task that hands the tool the project's runtime class path. */
@DisableCachingByDefault(because = "Its results hold this machine's paths")
public abstract class ClassPathTask extends SystemsTask {
    @Classpath
    public abstract ConfigurableFileCollection getClassPath();

    /** The files that the jars name in their Class-Path. They need not exist. */
    @InputFiles
    @PathSensitive(PathSensitivity.ABSOLUTE)
    public FileCollection getReferencedFiles() {
        return getLayout().files(getClassPath().getElements().map(ManifestClassPath::filesNamedBy));
    }

    /** By a jar's path: the dependencies that bring it in, and last its own coordinates. */
    @Input
    public abstract MapProperty<String, List<String>> getOrigins();

    Path writeClassPath() throws IOException {
        ClassPathFile classPath = new ClassPathFile();
        Map<String, List<String>> origins = getOrigins().get();
        for (File file : getClassPath()) {
            List<String> origin = origins.getOrDefault(file.getPath(), List.of());
            int last = origin.size() - 1;
            classPath.add(file, last < 0 ? null : origin.get(last), origin.subList(0, Math.max(last, 0)));
        }
        return classPath.writeInto(getTemporaryDir().toPath());
    }
}
