package dev.packager.maven;

import dev.packager.common.Arguments;
import dev.packager.common.RuntimeJar;
import dev.packager.common.Tool;
import java.io.File;
import java.io.IOException;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import javax.inject.Inject;
import org.apache.maven.execution.MavenSession;
import org.apache.maven.plugin.AbstractMojo;
import org.apache.maven.plugin.MojoExecutionException;
import org.apache.maven.plugin.MojoFailureException;
import org.apache.maven.plugins.annotations.Parameter;
import org.apache.maven.project.MavenProject;
import org.eclipse.aether.RepositorySystem;
import org.eclipse.aether.artifact.DefaultArtifact;
import org.eclipse.aether.repository.RemoteRepository;
import org.eclipse.aether.resolution.ArtifactRequest;
import org.eclipse.aether.resolution.ArtifactResolutionException;

/** What every goal shares: finding the tool, and running it. */
abstract class ToolMojo extends AbstractMojo {
    @Parameter(defaultValue = "${project}", readonly = true)
    MavenProject project;

    @Parameter(defaultValue = "${session}", readonly = true)
    MavenSession session;

    @Parameter(defaultValue = "${plugin.version}", readonly = true)
    private String version;

    /** Skips this goal. */
    @Parameter(property = "packager.skip", defaultValue = "false")
    private boolean skip;

    /** An installed packager, to use in place of the runtime jar. */
    @Parameter(property = "packager.executable")
    private String executable;

    @Inject
    private RepositorySystem repositories;

    abstract void run() throws IOException, MojoFailureException;

    @Override
    public final void execute() throws MojoExecutionException, MojoFailureException {
        if (skip) {
            getLog().info("Skipped.");
            return;
        }
        try {
            run();
        } catch (IOException failure) {
            throw new MojoExecutionException(failure.getMessage(), failure);
        }
    }

    Path outputFolder() {
        return Paths.get(project.getBuild().getDirectory(), "packager");
    }

    void runTool(Arguments arguments, String ifItFails) throws IOException, MojoFailureException {
        List<String> lines = new ArrayList<>();
        Tool tool = tool().withMavenSettings(session.getRequest().getUserSettingsFile());
        int status = tool.run(arguments.words(), project.getBasedir(), lines::add);
        lines.forEach(status == 0 ? getLog()::info : getLog()::error);
        if (status != 0) {
            throw new MojoFailureException(Tool.explain(status, arguments, ifItFails));
        }
    }

    private Tool tool() throws IOException {
        if (executable != null) {
            return Tool.installed(executable, "The setting `executable` names it.");
        }
        Optional<String> classifier = RuntimeJar.classifier();
        if (!classifier.isPresent()) {
            return Tool.installed("packager", "No runtime jar is made for this kind of machine.");
        }
        List<RemoteRepository> remote = new ArrayList<>(project.getRemotePluginRepositories());
        remote.addAll(project.getRemoteProjectRepositories());
        DefaultArtifact runtime = new DefaultArtifact(RuntimeJar.ARTIFACT + ":jar:" + classifier.get() + ":" + version);
        try {
            ArtifactRequest request = new ArtifactRequest(runtime, remote, null);
            File jar = repositories.resolveArtifact(session.getRepositorySession(), request).getArtifact().getFile();
            Path local = session.getRepositorySession().getLocalRepository().getBasedir().toPath();
            return Tool.inJar(jar.toPath(), local.resolve(".cache").resolve("packager").toAbsolutePath());
        } catch (ArtifactResolutionException absent) {
            return Tool.installed("packager", absent.getMessage() + ".");
        }
    }
}
