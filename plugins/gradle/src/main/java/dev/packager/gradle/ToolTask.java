package dev.packager.gradle;

import dev.packager.common.Arguments;
import dev.packager.common.Tool;
import java.io.File;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import javax.inject.Inject;
import org.gradle.api.DefaultTask;
import org.gradle.api.GradleException;
import org.gradle.api.file.ConfigurableFileCollection;
import org.gradle.api.file.DirectoryProperty;
import org.gradle.api.file.ProjectLayout;
import org.gradle.api.provider.Property;
import org.gradle.api.tasks.Input;
import org.gradle.api.tasks.InputFiles;
import org.gradle.api.tasks.Internal;
import org.gradle.api.tasks.Optional;
import org.gradle.api.tasks.PathSensitive;
import org.gradle.api.tasks.PathSensitivity;
import org.gradle.work.DisableCachingByDefault;

/** What every task shares: finding the tool, and running it. */
@DisableCachingByDefault(because = "Its results hold this machine's paths")
public abstract class ToolTask extends DefaultTask {
    /** Empty where no repository has one for this machine. */
    @InputFiles
    @PathSensitive(PathSensitivity.NONE)
    public abstract ConfigurableFileCollection getRuntimeJar();

    /** Files that packager.toml names, such as an image or compiled libraries. */
    @InputFiles
    @PathSensitive(PathSensitivity.RELATIVE)
    public abstract ConfigurableFileCollection getOtherInputs();

    @Input
    @Optional
    public abstract Property<String> getExecutable();

    @Internal
    public abstract DirectoryProperty getRuntimeCache();

    @Inject
    protected abstract ProjectLayout getLayout();

    private Tool tool() throws IOException {
        if (getExecutable().isPresent()) {
            return Tool.installed(getExecutable().get(), "The setting `executable` names it.");
        }
        if (getRuntimeJar().isEmpty()) {
            return Tool.installed("packager", "The project's repositories have no runtime jar for this machine.");
        }
        return Tool.inJar(getRuntimeJar().getSingleFile().toPath(), getRuntimeCache().get().getAsFile().toPath());
    }

    void runTool(Arguments arguments, String ifItFails) throws IOException {
        List<String> lines = new ArrayList<>();
        File folder = getLayout().getProjectDirectory().getAsFile();
        int status = tool().run(arguments.words(), folder, lines::add);
        if (status != 0) {
            String outcome = Tool.explain(status, arguments, ifItFails);
            throw new GradleException(outcome + "\n\n" + String.join("\n", lines));
        }
        getLogger().lifecycle("{}", String.join("\n", lines));
    }
}
