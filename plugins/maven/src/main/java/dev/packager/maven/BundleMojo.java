package dev.packager.maven;

import dev.packager.common.Arguments;
import dev.packager.common.NativeJars;
import java.io.File;
import java.io.IOException;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.List;
import javax.inject.Inject;
import org.apache.maven.plugin.MojoFailureException;
import org.apache.maven.plugins.annotations.LifecyclePhase;
import org.apache.maven.plugins.annotations.Mojo;
import org.apache.maven.plugins.annotations.Parameter;
import org.apache.maven.project.MavenProjectHelper;

/**
 * Bundles and checks the project's native libraries, and attaches their jars, which the build signs and deploys.
 *
 * <p>In a phase before {@code package}, it also puts them, and a Java API, on the class path of the project's tests.
 */
@Mojo(name = "bundle", defaultPhase = LifecyclePhase.PACKAGE, threadSafe = true)
public final class BundleMojo extends ToolMojo {
    /** The product file. */
    @Parameter(defaultValue = "${project.basedir}/packager.toml")
    private File recipe;

    /** The default is every platform of the product file. */
    @Parameter(property = "packager.platforms")
    private List<String> platforms;

    /** Also loads the libraries for real, and runs the smoke test. */
    @Parameter(property = "packager.realLoad", defaultValue = "false")
    private boolean realLoad;

    /** Fails unless packager.lock has the product file's packages already. */
    @Parameter(property = "packager.locked", defaultValue = "false")
    private boolean locked;

    @Parameter(defaultValue = "${mojoExecution.lifecyclePhase}", readonly = true)
    private String phase;

    @Inject
    private MavenProjectHelper helper;

    @Override
    void run() throws IOException, MojoFailureException {
        Path dist = outputFolder().resolve("dist");
        NativeJars.clear(dist);
        Arguments arguments = new Arguments("bundle", "--jar")
                .with("--recipe", recipe)
                .with("--jar-group", project.getGroupId())
                .with("--out", dist)
                .withEach("--platform", platforms)
                .withFlag("--all", platforms == null || platforms.isEmpty())
                .withFlag("--locked", locked)
                .withFlag("--static", !realLoad);
        runTool(arguments, "The native libraries could not be bundled. See above.");
        NativeJars.byClassifier(dist).forEach((name, jar) -> helper.attachArtifact(project, "jar", name, jar.toFile()));
        if (!"package".equals(phase)) {
            NativeJars.unpack(dist, Paths.get(project.getBuild().getTestOutputDirectory()));
        }
    }
}
