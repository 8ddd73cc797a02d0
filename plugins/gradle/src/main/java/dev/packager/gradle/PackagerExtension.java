package dev.packager.gradle;

import org.gradle.api.file.RegularFileProperty;
import org.gradle.api.provider.ListProperty;
import org.gradle.api.provider.Property;

/** The block {@code packager} of a build script. */
public interface PackagerExtension {
    /** Where it will run. These replace the systems of packager.toml. */
    ListProperty<String> getSystems();

    /** The packager.toml of this project, or else of the root project. */
    RegularFileProperty getConfig();

    /** Whether the libraries are also loaded for real, which runs their code. */
    Property<Boolean> getRealLoad();

    /** Whether the tests are run again, to show which libraries are needed. */
    Property<Boolean> getRunTests();

    /** An installed packager, to use in place of the runtime jar. */
    Property<String> getExecutable();

    /** For a JNI library of your own: the package of its loader. Setting it has the loader generated. */
    Property<String> getLoaderPackage();

    /** The product's name, as its packager.toml has it. The default is the project's. */
    Property<String> getProduct();

    /** Whether {@code build} bundles the native libraries, and the tests get them. Set it if they need no other step. */
    Property<Boolean> getBuildNatives();

    /** Whether publications get the native jars. They always do if {@code loaderPackage} is set. */
    Property<Boolean> getPublishNatives();

    /** The classifiers of the jars that publications get. The default is natives-cpu, which has every platform; api is the Java API. */
    ListProperty<String> getNativeJars();
}
