package dev.packager.loader;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Describes a bundle. It is read from lines that are each a key, a space and a value. Unknown keys are ignored. */
final class Bundle {
    private static final int NEWEST_FORMAT = 3;

    int format = 1;
    String source;
    String folder;
    String main;
    BundleFile manifest;
    final List<String> loads = new ArrayList<>();
    final List<String> host = new ArrayList<>();
    final List<BundleFile> files = new ArrayList<>(); // largest first

    String helper;
    final Map<String, String> libraries = new LinkedHashMap<>();

    // Only a whole package has these. Its files may be thousands, so they are in a list that is read when it is needed.
    BundleFile fileList;
    final Map<String, String> programs = new LinkedHashMap<>();
    final Map<String, String> variables = new LinkedHashMap<>();

    Bundle(String... lines) {
        for (String line : lines) {
            int space = line.indexOf(' ');
            if (space > 0) {
                read(line.substring(0, space), line.substring(space + 1).trim());
            }
        }
    }

    private void read(String key, String value) {
        switch (key) {
            case "format":
                format = Integer.parseInt(value);
                if (format > NEWEST_FORMAT) {
                    throw new UnsatisfiedLinkError("The bundle has format " + value + ", which is too new for this "
                            + "loader. Generate the loader again with the packager that made the bundle.");
                }
                loads.clear(); // what a loader of format 1 is told
                break;
            case "from":
                source = value;
                break;
            case "to":
                folder = innerPath(value);
                break;
            case "main":
                main = innerPath(value);
                break;
            case "load":
            case "open":
                loads.add(innerPath(value));
                break;
            case "host":
                host.add(value);
                break;
            case "file":
                files.add(file(value));
                break;
            case "manifest":
                String[] fields = value.split(" ", 3);
                manifest = new BundleFile(fields[0], fields[1], "manifest.json", fields[2]);
                break;
            default:
                readOtherKey(key, value);
        }
    }

    private void readOtherKey(String key, String value) {
        String[] pair = value.split(" ", 2);
        switch (key) {
            case "list":
                fileList = file(value);
                break;
            case "helper":
            case "names": // a flat bundle's helper has this key, which the loaders of earlier releases ignore
                helper = innerPath(value);
                break;
            case "library":
                libraries.put(pair[0], innerPath(pair[1]));
                break;
            case "program":
                programs.put(pair[0], innerPath(pair[1]));
                break;
            case "variable":
                variables.put(pair[0], pair[pair.length - 1]);
                break;
            case "mode":
                files.get(files.size() - 1).isExecutable = true;
                break;
            case "slots":
                files.get(files.size() - 1).slots = new RootSlots(value.split(" "));
                break;
            case "same":
                files.get(files.size() - 1).sameAs = innerPath(value);
                break;
            case "signed":
                files.get(files.size() - 1).slots.signedSize = Long.parseLong(value);
                break;
            default:
                break;
        }
    }

    /** Returns the bundle's variables that the user has not set. */
    Map<String, String> variablesFor(Path root) {
        Map<String, String> values = new LinkedHashMap<>();
        for (Map.Entry<String, String> variable : variables.entrySet()) {
            if (System.getenv(variable.getKey()) == null) {
                values.put(variable.getKey(), variable.getValue().replace("{root}", root.toString()));
            }
        }
        return values;
    }

    private static BundleFile file(String value) {
        String[] fields = value.split(" ", 3);
        return new BundleFile(fields[0], fields[1], innerPath(fields[2]), null);
    }

    /** Refuses any path that could lead out of the bundle's folder. */
    static String innerPath(String path) {
        boolean isInner = path.indexOf('\\') < 0 && path.indexOf(':') < 0;
        for (String name : path.split("/", -1)) {
            isInner &= !name.isEmpty() && !name.endsWith(".") && !name.endsWith(" ");
        }
        if (!isInner) {
            throw new UnsatisfiedLinkError("The path " + path + " does not stay inside the bundle of "
                    + NativeLoader.PRODUCT + ". Name a file by its path from the bundle's root, with slashes.");
        }
        return path;
    }
}
