package dev.packager.gradle;

import dev.packager.common.Arguments;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import org.gradle.api.file.DirectoryProperty;
import org.gradle.api.provider.ListProperty;
import org.gradle.api.provider.Property;
import org.gradle.api.tasks.Input;
import org.gradle.api.tasks.Internal;
import org.gradle.api.tasks.OutputDirectory;
import org.gradle.api.tasks.TaskAction;
import org.gradle.api.tasks.options.Option;
import org.gradle.work.DisableCachingByDefault;

/** Checks that the native code on the runtime class path loads on the systems where it will run. */
@DisableCachingByDefault(because = "Its results hold this machine's paths")
public abstract class VerifyLoad extends ClassPathTask {
    @Input
    @Option(option = "real-load", description = "Also loads the libraries for real, which runs their code.")
    public abstract Property<Boolean> getRealLoad();

    @Input
    @Option(option = "accept-all", description = "Writes today's errors into packager.toml, as accepted.")
    public abstract Property<Boolean> getAcceptAll();

    @Input
    @Option(option = "suggest", description = "Looks for a later version of each failing jar that passes.")
    public abstract Property<Boolean> getSuggest();

    @Input
    @Option(option = "run-tests", description = "Runs the tests again, to show which libraries are needed.")
    public abstract Property<Boolean> getRunTests();

    @Internal
    public abstract ListProperty<String> getTestCommand();

    /** An offline build does not look for later versions. */
    @Input
    public abstract Property<Boolean> getOffline();

    @OutputDirectory
    public abstract DirectoryProperty getReports();

    @TaskAction
    public void verify() throws IOException {
        Path reports = getReports().get().getAsFile().toPath();
        List<String> tests =
                getRunTests().get() ? TestCommand.workingIn(getTemporaryDir().toPath(), getTestCommand().get()) : List.of();
        Arguments arguments = arguments("verify-load", writeClassPath(), getAcceptAll().get())
                .withFlag(getRealLoad().get() ? "--load-test" : "--static", true)
                .withFlag("--accept-all", getAcceptAll().get())
                .withFlag("--suggest", getSuggest().get() && !getOffline().get())
                .withCommandToRun(tests)
                .withReportsIn(reports);
        runTool(arguments, "Native code will not load. See " + reports.resolve("report.html"));
    }
}
