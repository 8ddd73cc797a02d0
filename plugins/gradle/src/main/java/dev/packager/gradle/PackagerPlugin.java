package dev.packager.gradle;

import dev.packager.common.NativeJars;
import dev.packager.common.RuntimeJar;
import java.io.File;
import java.util.List;
import org.gradle.api.Plugin;
import org.gradle.api.Project;
import org.gradle.api.artifacts.Configuration;
import org.gradle.api.artifacts.ResolvableDependencies;
import org.gradle.api.file.ConfigurableFileCollection;
import org.gradle.api.file.DirectoryProperty;
import org.gradle.api.file.FileCollection;
import org.gradle.api.plugins.JavaPlugin;
import org.gradle.api.provider.Provider;
import org.gradle.api.provider.ProviderFactory;
import org.gradle.api.publish.PublishingExtension;
import org.gradle.api.publish.maven.MavenPublication;
import org.gradle.api.tasks.SourceSet;
import org.gradle.api.tasks.SourceSetContainer;
import org.gradle.api.tasks.TaskContainer;
import org.gradle.api.tasks.TaskProvider;
import org.gradle.api.tasks.bundling.AbstractArchiveTask;

/** Registers the tasks, and gives them their defaults. */
public final class PackagerPlugin implements Plugin<Project> {
    static final String CONFIG_NAME = "packager.toml";
    /** The first of these that the project has makes what is deployed. */
    private static final List<String> ARCHIVE_TASKS = List.of("bootJar", "bootWar", "shadowJar", "war", "jar");

    @Override
    public void apply(Project project) {
        project.getPluginManager().apply(JavaPlugin.class);
        PackagerExtension settings = extension(project);
        SourceSet main = project.getExtensions().getByType(SourceSetContainer.class).getByName("main");
        setDefaults(project, settings, main);
        addApplicationTasks(project, settings);
        addLibraryTasks(project, settings, main);
    }

    private static PackagerExtension extension(Project project) {
        PackagerExtension settings = project.getExtensions().create("packager", PackagerExtension.class);
        File own = project.file(CONFIG_NAME);
        File shared = new File(project.getRootDir(), CONFIG_NAME);
        settings.getConfig().convention(project.getLayout().file(project.provider(() -> !own.exists() && shared.exists() ? shared : own)));
        settings.getRealLoad().convention(false);
        settings.getRunTests().convention(false);
        settings.getBuildNatives().convention(false);
        settings.getPublishNatives().convention(false);
        settings.getExecutable().convention(project.getProviders().gradleProperty("packager.executable"));
        settings.getProduct().convention(project.getName());
        settings.getNativeJars().convention(List.of("natives-cpu"));
        return settings;
    }

    private static FileCollection runtimeJar(Project project) {
        String version = PackagerPlugin.class.getPackage().getImplementationVersion();
        Configuration runtime = project.getConfigurations().create("packagerRuntime");
        runtime.setCanBeConsumed(false);
        runtime.defaultDependencies(dependencies -> RuntimeJar.classifier().ifPresent(classifier -> dependencies.add(
                project.getDependencies().create(RuntimeJar.ARTIFACT + ":" + version + ":" + classifier + "@jar"))));
        return runtime.getIncoming().artifactView(view -> view.setLenient(true)).getFiles();
    }

    private static void setDefaults(Project project, PackagerExtension settings, SourceSet main) {
        TaskContainer tasks = project.getTasks();
        ProviderFactory providers = project.getProviders();
        FileCollection runtimeJar = runtimeJar(project);
        Provider<Boolean> isSkipped = providers.gradleProperty("packager.skip").map(text -> !text.equals("false"));
        tasks.withType(ToolTask.class).configureEach(task -> {
            task.getRuntimeJar().from(runtimeJar);
            task.getRuntimeCache().set(new File(project.getGradle().getGradleUserHomeDir(), "caches/packager"));
            task.getExecutable().convention(settings.getExecutable());
            task.setEnabled(!isSkipped.getOrElse(false));
        });
        tasks.withType(SystemsTask.class).configureEach(task -> {
            Provider<List<String>> named = providers.gradleProperty("packager.systems").map(text -> List.of(text.split(",")));
            task.getSystems().convention(named.orElse(settings.getSystems()));
            task.getConfig().convention(settings.getConfig());
            task.getOutputs().upToDateWhen(each -> ((SystemsTask) each).hasSelfContainedConfig());
        });
        tasks.withType(ClassPathTask.class).configureEach(task -> {
            ResolvableDependencies incoming =
                    project.getConfigurations().getByName(main.getRuntimeClasspathConfigurationName()).getIncoming();
            task.getClassPath().from(main.getRuntimeClasspath());
            task.getOrigins().set(incoming.getArtifacts().getResolvedArtifacts()
                    .zip(incoming.getResolutionResult().getRootComponent(), Origins::of));
        });
    }

    private static void addApplicationTasks(Project project, PackagerExtension settings) {
        TaskContainer tasks = project.getTasks();
        DirectoryProperty build = project.getLayout().getBuildDirectory();
        TaskProvider<VerifyLoad> verifyLoad = tasks.register("verifyLoad", VerifyLoad.class, task -> {
            task.setGroup("verification");
            task.setDescription("Checks that native code loads on the systems where it will run.");
            task.getRealLoad().convention(settings.getRealLoad());
            task.getRunTests().convention(settings.getRunTests());
            task.getTestCommand().convention(TestCommand.of(project));
            task.getOutputs().upToDateWhen(each -> !((VerifyLoad) each).getRunTests().get());
            task.getAcceptAll().convention(false);
            task.getSuggest().convention(false);
            task.getOffline().convention(project.getGradle().getStartParameter().isOffline());
            task.getReports().convention(build.dir("reports/packager"));
        });
        tasks.named("check").configure(check -> check.dependsOn(verifyLoad));
        tasks.register("slimJar", SlimJar.class, task -> {
            String name = ARCHIVE_TASKS.stream().filter(tasks.getNames()::contains).findFirst().orElseThrow();
            TaskProvider<AbstractArchiveTask> archive = tasks.named(name, AbstractArchiveTask.class);
            task.setGroup("build");
            task.setDescription("Writes the archive without the native files that none of the systems can use.");
            task.getJar().convention(archive.flatMap(AbstractArchiveTask::getArchiveFile));
            task.getResult().convention(build.file(archive.flatMap(AbstractArchiveTask::getArchiveFileName).map("slim/"::concat)));
        });
        tasks.register("extractNatives", ExtractNatives.class, task -> {
            task.setGroup("build");
            task.setDescription("Writes the native libraries, so that they load where nothing can be extracted.");
            task.getFolder().convention(build.dir("natives"));
        });
    }

    private static void addLibraryTasks(Project project, PackagerExtension settings, SourceSet main) {
        DirectoryProperty build = project.getLayout().getBuildDirectory();
        TaskProvider<GenerateLoader> loader = project.getTasks().register("generateLoader", GenerateLoader.class, task -> {
            task.setDescription("Generates the class that loads the project's own JNI library.");
            task.getLoaderPackage().convention(settings.getLoaderPackage());
            task.getProduct().convention(settings.getProduct());
            task.getSourceRoot().convention(build.dir("generated/sources/packager"));
        });
        TaskProvider<BundleNatives> bundle = project.getTasks().register("bundleNatives", BundleNatives.class, task -> {
            task.setGroup("build");
            task.setDescription("Bundles and checks the project's native libraries.");
            task.getOtherInputs().from(main.getOutput());
            task.getRecipe().convention(settings.getConfig());
            task.getJarGroup().convention(project.provider(() -> project.getGroup().toString()));
            task.getRealLoad().convention(settings.getRealLoad());
            Provider<String> locked = project.getProviders().gradleProperty("packager.locked");
            task.getLocked().convention(locked.map(text -> !text.equals("false")).orElse(false));
            task.getJars().convention(build.dir("packager"));
        });
        project.afterEvaluate(evaluated -> {
            if (settings.getLoaderPackage().isPresent()) {
                main.getJava().srcDir(loader.flatMap(GenerateLoader::getSourceRoot));
            }
            if (settings.getBuildNatives().get()) {
                useNatives(project, settings, bundle);
            }
            if (settings.getLoaderPackage().isPresent() || settings.getPublishNatives().get()) {
                project.getPluginManager().withPlugin("maven-publish", applied -> publish(project, settings, bundle));
            }
        });
    }

    /** Makes the jars in every build, and gives them to the tests and to the check. */
    private static void useNatives(Project project, PackagerExtension settings, TaskProvider<BundleNatives> bundle) {
        ConfigurableFileCollection jars = project.files(bundle.flatMap(BundleNatives::getJar));
        if (settings.getNativeJars().get().contains(NativeJars.API)) {
            jars.from(bundle.flatMap(BundleNatives::getApiJar));
        }
        project.getTasks().named("assemble").configure(assemble -> assemble.dependsOn(bundle));
        project.getDependencies().add("testImplementation", jars);
        project.getTasks().withType(VerifyLoad.class).configureEach(task -> task.getClassPath().from(jars));
    }

    private static void publish(Project project, PackagerExtension settings, TaskProvider<BundleNatives> bundle) {
        PublishingExtension publishing = project.getExtensions().getByType(PublishingExtension.class);
        publishing.getPublications().withType(MavenPublication.class).configureEach(publication -> {
            for (String classifier : settings.getNativeJars().get()) {
                publication.artifact(bundle.flatMap(task -> task.getJars().file(classifier + ".jar")), artifact -> {
                    artifact.setClassifier(classifier);
                    artifact.setExtension("jar");
                });
            }
        });
    }
}
