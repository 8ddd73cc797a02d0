package dev.packager.loader;

import java.io.File;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Collections;
import java.util.Map;
import java.util.WeakHashMap;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Makes a bundle's libraries answer to their plain names, for this class loader alone. That holds for
 * System.loadLibrary, JNA, JNR and java.lang.foreign. The bundle's helper library looks the names up; see helper.c.
 */
final class Names {
    // The helper reads these two. The registry holds only the JDK's own classes, so it keeps no class loader alive.
    static final byte[] LIBJAVA = Support.asTheOsSpells(ofTheJdk("java").getPath().concat("\0"));
    static final Map<Object, Map<String, String>> NEW_REGISTRY = Collections.synchronizedMap(new WeakHashMap<>());

    private static final String CLASS_PROPERTY = "packager.helper.class";
    private static final String CONFLICT = "!";
    // The classes in which JNA and JNR open files. They are spelled in parts, so that shading leaves them alone.
    private static final String[][] BINDINGS = {{"com.", "sun.jna.Native"}, {"com.", "kenai.jffi.Foreign"}};

    private static boolean isHelperOurs;

    private Names() {}

    /** The libraries could be loaded, but would not work as they should. */
    static final class Refusal extends UnsatisfiedLinkError {
        private static final long serialVersionUID = 1;

        Refusal(String message) {
            super(message);
        }
    }

    private static native Map<Object, Map<String, String>> registry();

    private static native void standBefore(Class<?> binding);

    private static File ofTheJdk(String library) {
        String folders = System.getProperty("sun.boot.library.path", "");
        int end = folders.indexOf(File.pathSeparatorChar);
        return new File(end < 0 ? folders : folders.substring(0, end), System.mapLibraryName(library));
    }

    /** Call it before the bundle's libraries are loaded, since their start-up code may ask for them by name. */
    static void register(Bundle bundle, Path root) {
        synchronized (CLASS_PROPERTY) { // a literal is one object for all class loaders
            System.setProperty(CLASS_PROPERTY, Names.class.getName().replace('.', '/'));
            try {
                System.load(root.resolve(bundle.helper).toString());
                isHelperOurs |= System.getProperty(CLASS_PROPERTY) == null;
            } finally {
                System.clearProperty(CLASS_PROPERTY);
            }
            if (!isHelperOurs) { // another loader class of this class loader has the same bundle
                return;
            }
            Map<Object, Map<String, String>> registry = registry();
            if (registry == null) {
                System.err.println("WARNING: This JVM does not let " + bundle.libraries.keySet()
                        + " be found by name. Give your binding the path that NativeLoader.library returns.");
                return;
            }
            ClassLoader own = Names.class.getClassLoader();
            for (String[] name : BINDINGS) {
                Class<?> binding = visibleClass(name[0].concat(name[1]), own);
                if (binding != null) {
                    add(namesIn(registry, binding), bundle, root);
                    standBefore(binding);
                }
            }
            add(namesIn(registry, own), bundle, root);
        }
    }

    private static Class<?> visibleClass(String name, ClassLoader loader) {
        try {
            return Class.forName(name, false, loader);
        } catch (ClassNotFoundException | LinkageError absent) {
            return null;
        }
    }

    private static Map<String, String> namesIn(Map<Object, Map<String, String>> registry, Object scope) {
        registry.putIfAbsent(scope, new ConcurrentHashMap<>());
        return registry.get(scope);
    }

    private static void add(Map<String, String> names, Bundle bundle, Path root) {
        for (Map.Entry<String, String> library : bundle.libraries.entrySet()) {
            String name = library.getKey();
            if (ofTheJdk(name).exists()) { // the JDK's own classes must get the JDK's
                continue;
            }
            String entry = entryFor(name, canonical(root.resolve(library.getValue())), names);
            names.put(name, entry);
            names.put(System.mapLibraryName(name), entry);
        }
    }

    /** Two bundles that have one name can both be used by path. Whoever asks by name gets an error. */
    private static String entryFor(String name, String path, Map<String, String> names) {
        String earlier = names.get(name);
        if (earlier == null || earlier.startsWith(CONFLICT)) {
            return earlier == null ? path : earlier;
        }
        if (withoutCopyNumber(earlier).equals(withoutCopyNumber(path))) {
            return earlier;
        }
        String conflict = "The name " + name + " means both " + earlier + " and " + path + ". Give each binding the "
                + "path that its NativeLoader.library returns, or give each application a class loader and a JNA or "
                + "JNR of its own.";
        if (names.containsKey(earlier)) { // JNA or JNR has opened that file by name, and would hand it out again
            throw new Refusal(conflict);
        }
        return CONFLICT.concat(conflict);
    }

    private static String withoutCopyNumber(String path) {
        return path.replaceFirst(Installation.COPY + "\\d+(?=[/\\\\])", "");
    }

    private static String canonical(Path path) {
        try {
            return path.toFile().getCanonicalPath(); // the JVM knows its libraries by this form
        } catch (IOException error) {
            throw Support.failure("Cannot read the path " + path + ": " + error, error);
        }
    }

    /** The helper in a bundle of format 2 sets the process's variables and java.library.path, and is told so. */
    static void loadHelperOfFormat2(Bundle bundle, Path root) {
        StringBuilder variables = new StringBuilder();
        for (Map.Entry<String, String> variable : bundle.variablesFor(root).entrySet()) {
            variables.append(variable.getKey()).append('=').append(variable.getValue()).append('\0');
        }
        String folder = root.resolve(bundle.helper).getParent().toString();
        String others = System.getProperty("jna.library.path", "");
        System.setProperty("jna.library.path", others.isEmpty() ? folder : folder + File.pathSeparator + others);
        System.setProperty("packager.helper.variables", variables.toString());
        System.setProperty("packager.helper.folder", folder);
        System.load(root.resolve(bundle.helper).toString());
    }
}
