package dev.packager.maven;

import dev.packager.common.Arguments;
import dev.packager.common.ClassPathFile;
import java.io.IOException;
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
                .withReportsIn(outputFolder());
        runTool(arguments, "Native code will not load. See above, or " + outputFolder().resolve("report.html"));
    }
}
