package dev.packager.gradle;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.gradle.StartParameter;
import org.gradle.api.Project;
import org.gradle.api.invocation.Gradle;

/** A second build that runs a project's tests. They may be meant to fail, so it has folders of its own. */
final class TestCommand {
    private static final String INIT_SCRIPT = String.join("\n",
            "def top = new File(gradle.startParameter.projectCacheDir.parentFile, 'build')",
            "allprojects { project ->",
            "    project.layout.buildDirectory.set(new File(top, project.path.replace(':', '-')))",
            "    project.tasks.withType(Test).configureEach { outputs.upToDateWhen { false } }",
            "}");

    private TestCommand() {}

    static List<String> of(Project project) {
        Gradle gradle = project.getGradle();
        StartParameter start = gradle.getStartParameter();
        List<String> words = new ArrayList<>(List.of(
                new File(gradle.getGradleHomeDir(), "bin/gradle").getPath(), "--quiet", "--no-daemon",
                "--no-build-cache", "--no-configuration-cache", "--project-dir", project.getRootDir().getPath(),
                "--gradle-user-home", gradle.getGradleUserHomeDir().getPath()));
        if (start.isOffline()) {
            words.add("--offline");
        }
        start.getInitScripts().forEach(script -> words.addAll(List.of("--init-script", script.getPath())));
        start.getProjectProperties().forEach((name, value) -> words.add("-P" + name + "=" + value));
        words.add(project.absoluteProjectPath("test"));
        return words;
    }

    static List<String> workingIn(Path folder, List<String> command) throws IOException {
        Path script = Files.writeString(folder.resolve("own-folders.gradle"), INIT_SCRIPT);
        List<String> words = new ArrayList<>(command);
        words.addAll(List.of("--init-script", script.toString(), "--project-cache-dir", folder.resolve("cache").toString()));
        return words;
    }
}
