package dev.packager.maven;

import dev.packager.common.Arguments;
import dev.packager.common.ClassPathFile;
import java.io.IOException;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import org.apache.maven.execution.MavenExecutionRequest;
import org.apache.maven.plugin.MojoFailureException;
import org.apache.maven.plugins.annotations.LifecyclePhase;
import org.apache.maven.plugins.annotations.Mojo;
import org.apache.maven.plugins.annotations.Parameter;
import org.apache.maven.plugins.annotations.ResolutionScope;

/** Checks that the native code on the project's runtime class path loads on the systems where it will run. */
@Mojo(name = "verify-load", defaultPhase = LifecyclePhase.VERIFY, threadSafe = true,
        requiresDependencyResolution = ResolutionScope.RUNTIME)
public final class VerifyLoadMojo extends ApplicationMojo {
    /** Also loads the libraries for real, which runs their code. */
    @Parameter(property = "packager.realLoad", defaultValue = "false")
    private boolean realLoad;

    /** Writes today's errors into packager.toml, as accepted. */
    @Parameter(property = "packager.acceptAll", defaultValue = "false")
    private boolean acceptAll;

    /** Looks for a later version of each failing jar that passes. An offline build does not. */
    @Parameter(property = "packager.suggest", defaultValue = "false")
    private boolean suggest;

    /** Runs the module's tests again, to show which libraries are needed. */
    @Parameter(property = "packager.runTests", defaultValue = "false")
    private boolean runTests;

    /** The tests may be meant to fail, so they write no reports and nothing is cached. */
    private List<String> testCommand() {
        MavenExecutionRequest request = session.getRequest();
        List<String> words = new ArrayList<>(Arrays.asList(
                Paths.get(System.getProperty("maven.home"), "bin", "mvn").toString(), "--batch-mode", "--quiet",
                "--file=" + request.getPom().getAbsolutePath(),
                "--projects=" + project.getGroupId() + ":" + project.getArtifactId(), "--also-make",
                "-Dmaven.repo.local=" + request.getLocalRepositoryPath()));
        if (request.getUserSettingsFile() != null && request.getUserSettingsFile().isFile()) {
            words.add("--settings=" + request.getUserSettingsFile());
        }
        if (session.isOffline()) {
            words.add("--offline");
        }
        request.getActiveProfiles().forEach(profile -> words.add("-P" + profile));
        session.getUserProperties().forEach((name, value) -> words.add("-D" + name + "=" + value));
        words.addAll(Arrays.asList("-DskipTests=false", "-Dmaven.test.failure.ignore=false", "-DdisableXmlReport=true",
                "-Dsurefire.useFile=false", "-Djacoco.skip=true", "-Dmaven.build.cache.enabled=false", "test"));
        return words;
    }

    @Override
    void run() throws IOException, MojoFailureException {
        ClassPathFile classPath = classPath();
        if (hasNoCode() || classPath.isEmpty()) {
            getLog().info("This module has no class path.");
            return;
        }
        Arguments arguments = arguments("verify-load", classPath.writeInto(outputFolder()), acceptAll)
                .withFlag(realLoad ? "--load-test" : "--static", true)
                .withFlag("--accept-all", acceptAll)
                .withFlag("--suggest", suggest && !session.isOffline())
                .withCommandToRun(runTests ? testCommand() : Collections.emptyList())
                .withReportsIn(outputFolder());
        runTool(arguments, "Native code will not load. See above, or " + outputFolder().resolve("report.html"));
    }
}
