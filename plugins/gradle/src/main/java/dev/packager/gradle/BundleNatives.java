package dev.packager.gradle;

import dev.packager.common.Arguments;
import dev.packager.common.NativeJars;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.Map;
import org.gradle.api.file.DirectoryProperty;
import org.gradle.api.file.RegularFile;
import org.gradle.api.file.RegularFileProperty;
import org.gradle.api.provider.ListProperty;
import org.gradle.api.provider.Property;
import org.gradle.api.provider.Provider;
import org.gradle.api.tasks.Input;
import org.gradle.api.tasks.InputFile;
import org.gradle.api.tasks.Internal;
import org.gradle.api.tasks.OutputDirectory;
import org.gradle.api.tasks.PathSensitive;
import org.gradle.api.tasks.PathSensitivity;
import org.gradle.api.tasks.TaskAction;
import org.gradle.api.tasks.UntrackedTask;

/** Bundles and checks the project's native libraries. Each jar is named for its classifier. */
@UntrackedTask(because = "Only the tool knows which files the recipe takes, and it skips what has not changed")
public abstract class BundleNatives extends ToolTask {
    @InputFile
    @PathSensitive(PathSensitivity.NONE)
    public abstract RegularFileProperty getRecipe();

    /** The default is every platform of the product file. */
    @Input
    public abstract ListProperty<String> getPlatforms();

    @Input
    public abstract Property<String> getJarGroup();

    @Input
    public abstract Property<Boolean> getRealLoad();

    /** Fails unless packager.lock has the product file's packages already. */
    @Input
    public abstract Property<Boolean> getLocked();

    @OutputDirectory
    public abstract DirectoryProperty getJars();

    /** The jar that has every platform, for the project's own tests to depend on. */
    @Internal
    public Provider<RegularFile> getJar() {
        return getJars().file("natives-cpu.jar");
    }

    /** The jar of the Java API, if the product file has {@code headers}. */
    @Internal
    public Provider<RegularFile> getApiJar() {
        return getJars().file(NativeJars.API + ".jar");
    }

    @TaskAction
    public void bundle() throws IOException {
        Path jars = getJars().get().getAsFile().toPath();
        Path dist = jars.resolve("dist");
        NativeJars.clear(dist);
        Arguments arguments = new Arguments("bundle", "--jar")
                .with("--jar-group", getJarGroup().get())
                .with("--recipe", getRecipe().get())
                .with("--out", dist)
                .withEach("--platform", getPlatforms().get())
                .withFlag("--all", getPlatforms().get().isEmpty())
                .withFlag("--locked", getLocked().get())
                .withFlag("--static", !getRealLoad().get());
        runTool(arguments, "The native libraries could not be bundled.");
        for (Map.Entry<String, Path> jar : NativeJars.byClassifier(dist).entrySet()) {
            Files.copy(jar.getValue(), jars.resolve(jar.getKey() + ".jar"), StandardCopyOption.REPLACE_EXISTING);
        }
    }
}
