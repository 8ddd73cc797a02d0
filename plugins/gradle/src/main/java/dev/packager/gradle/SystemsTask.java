package dev.packager.gradle;

import dev.packager.common.Arguments;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.util.regex.Pattern;
import org.gradle.api.file.RegularFileProperty;
import org.gradle.api.provider.ListProperty;
import org.gradle.api.tasks.Input;
import org.gradle.api.tasks.InputFiles;
import org.gradle.api.tasks.PathSensitive;
import org.gradle.api.tasks.PathSensitivity;
import org.gradle.work.DisableCachingByDefault;

/** A task that is about the systems where the project will run. */
@DisableCachingByDefault(because = "Its results hold this machine's paths")
public abstract class SystemsTask extends ToolTask {
    private static final Pattern OUTSIDE_KEY = Pattern.compile("(include|kubernetes|libraries|expires)[\"']?\\s*=");

    @Input
    public abstract ListProperty<String> getSystems();

    /** It need not exist. */
    @InputFiles
    @PathSensitive(PathSensitivity.NONE)
    public abstract RegularFileProperty getConfig();

    /** False if the result may also depend on today's date, or on other files that the configuration names. */
    boolean hasSelfContainedConfig() {
        File config = getConfig().get().getAsFile();
        try {
            return !config.isFile() || !OUTSIDE_KEY.matcher(Files.readString(config.toPath())).find();
        } catch (IOException unreadable) {
            return false;
        }
    }

    /** Only the default file may be absent. If the build names another, the tool says that it does not exist. */
    Arguments arguments(String command, Object target, boolean writesConfig) {
        File config = getConfig().get().getAsFile();
        boolean isDefault = config.equals(getLayout().getProjectDirectory().file(PackagerPlugin.CONFIG_NAME).getAsFile());
        return new Arguments(command, target.toString())
                .withConfig(config, writesConfig || !isDefault)
                .withEach("--system", getSystems().get());
    }
}
