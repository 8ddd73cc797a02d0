package dev.packager.loader;

import java.io.File;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.Map;

/** Prepares the JVM for a whole package: its variables are set, and every kind of binding finds its libraries. */
final class Bindings {
    // The helper library takes its task from these two properties, and clears each one that it has dealt with.
    private static final String VARIABLES = "packager.helper.variables";
    private static final String FOLDER = "packager.helper.folder";
    // This property, with a variable's name, tells the other loaders of the JVM which bundle has set that variable.
    private static final String SET_BY = "packager.variable.";

    private Bindings() {}

    /** The libraries could be loaded, but would not work as they should. */
    static final class Refusal extends UnsatisfiedLinkError {
        private static final long serialVersionUID = 1;

        Refusal(String message) {
            super(message);
        }
    }

    /** Returns the bundle's variables that the user has not set. */
    static Map<String, String> variables(Bundle bundle, Path root) {
        Map<String, String> values = new LinkedHashMap<>();
        for (Map.Entry<String, String> variable : bundle.variables.entrySet()) {
            if (System.getenv(variable.getKey()) == null) {
                values.put(variable.getKey(), variable.getValue().replace("{root}", root.toString()));
            }
        }
        return values;
    }

    private static void refuseConflict(Bundle bundle, String name, String value) {
        String[] owner = System.getProperty(SET_BY.concat(name), "").split("\n", 2);
        if (owner.length == 2 && !owner[0].equals(bundle.folder) && !owner[1].equals(value)) {
            throw new Refusal(bundle.folder + " and " + owner[0] + " need different values of the variable "
                    + name + ", and a process has only one. Set it yourself, or run them in separate JVMs.");
        }
    }

    static void loadHelper(Bundle bundle, Path root) {
        Path helper = root.resolve(bundle.helper);
        String folder = helper.getParent().toString();
        Map<String, String> variables = variables(bundle, root);
        synchronized (FOLDER) { // a literal is one object for all class loaders
            StringBuilder task = new StringBuilder();
            for (Map.Entry<String, String> variable : variables.entrySet()) {
                refuseConflict(bundle, variable.getKey(), variable.getValue());
                task.append(variable.getKey()).append('=').append(variable.getValue()).append('\0');
            }
            System.setProperty(VARIABLES, task.toString());
            System.setProperty(FOLDER, folder);
            boolean isOnLibraryPath;
            try {
                System.load(helper.toString());
            } finally {
                boolean hasRunBefore = System.clearProperty(VARIABLES) != null;
                isOnLibraryPath = System.clearProperty(FOLDER) == null || hasRunBefore;
            }
            for (Map.Entry<String, String> variable : variables.entrySet()) {
                System.getProperties().putIfAbsent(
                        SET_BY.concat(variable.getKey()), String.join("\n", bundle.folder, variable.getValue()));
            }
            tellJna(folder);
            if (!isOnLibraryPath) {
                askForLibraryPath(bundle, folder);
            }
        }
    }

    /** JNR reads this property too. */
    private static void tellJna(String folder) {
        String others = System.getProperty("jna.library.path", "");
        String folders = others.isEmpty() ? folder : String.join(File.pathSeparator, folder, others);
        System.setProperty("jna.library.path", folders);
    }

    /** A JNI library's classes are likely to call System.loadLibrary. Other bindings work without it. */
    static void askForLibraryPath(Bundle bundle, String folder) {
        String[] folders = System.getProperty("java.library.path", "").split(File.pathSeparator);
        if (bundle.libraries.isEmpty() || Arrays.asList(folders).contains(folder)) {
            return;
        }
        String message = "This JVM does not let System.loadLibrary find " + bundle.libraries.keySet()
                + ". Start it with the option -Djava.library.path=" + folder;
        if (bundle.hasJniLibrary) {
            throw new Refusal(message);
        }
        System.err.println("WARNING: " + message);
    }
}
