package dev.packager.maven;

import dev.packager.common.Arguments;
import dev.packager.common.ClassPathFile;
import dev.packager.common.NativeJars;
import java.io.File;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.apache.maven.artifact.Artifact;
import org.apache.maven.plugins.annotations.Parameter;
import org.apache.maven.project.MavenProject;

/** A goal that is about the project as an application, on the systems where it will run. */
abstract class ApplicationMojo extends ToolMojo {
    private static final String CONFIG_NAME = "packager.toml";

    /** Where it will run. These replace the systems of packager.toml. */
    @Parameter(property = "packager.systems")
    private List<String> systems;

    /** The file with the table [verify]. The default is the packager.toml of this module, or of its nearest parent. */
    @Parameter(property = "packager.config")
    private File config;

    private File config() {
        for (MavenProject each = project; config == null && each != null; each = each.getParent()) {
            if (each.getBasedir() != null && new File(each.getBasedir(), CONFIG_NAME).isFile()) {
                return new File(each.getBasedir(), CONFIG_NAME);
            }
        }
        return config == null ? new File(project.getBasedir(), CONFIG_NAME) : config;
    }

    Arguments arguments(String command, Object target, boolean writesConfig) {
        return new Arguments(command, target.toString())
                .withConfig(config(), writesConfig || config != null)
                .withEach("--system", systems);
    }

    boolean hasNoCode() {
        return project.getPackaging().equals("pom");
    }

    ClassPathFile classPath() {
        ClassPathFile classPath = new ClassPathFile();
        classPath.add(new File(project.getBuild().getOutputDirectory()), null, Collections.emptyList());
        for (Artifact own : project.getAttachedArtifacts()) { // what the goal bundle has made
            if (own.hasClassifier() && NativeJars.isForAllPlatforms(own.getClassifier())) {
                classPath.add(own.getFile(), null, Collections.emptyList());
            }
        }
        for (Artifact artifact : project.getArtifacts()) {
            if (artifact.getArtifactHandler().isAddedToClasspath()) {
                String coordinates = String.join(":", artifact.getGroupId(), artifact.getArtifactId(),
                        artifact.getBaseVersion()) + (artifact.hasClassifier() ? ":" + artifact.getClassifier() : "");
                classPath.add(artifact.getFile(), coordinates, broughtInBy(artifact));
            }
        }
        return classPath;
    }

    /** Maven's trail runs from the project to the artifact. Each step is group:artifact:type[:classifier]:version. */
    private static List<String> broughtInBy(Artifact artifact) {
        List<String> trail = artifact.getDependencyTrail();
        List<String> steps = new ArrayList<>();
        for (int i = 1; trail != null && i < trail.size() - 1; i++) {
            String[] parts = trail.get(i).split(":");
            steps.add(String.join(":", parts[0], parts[1], parts[parts.length - 1]));
        }
        return steps;
    }
}
