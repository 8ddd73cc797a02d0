package dev.packager.loader;

import java.util.ArrayList;
import java.util.List;

/** Describes a bundle. It is read from lines that are each a key, a space and a value. Unknown keys are ignored. */
final class Bundle {
    String source;
    String folder;
    String main;
    BundleFile manifest;
    final List<String> loads = new ArrayList<>();
    final List<String> host = new ArrayList<>();
    final List<BundleFile> files = new ArrayList<>(); // largest first

    Bundle(String... lines) {
        for (String line : lines) {
            String value = line.substring(line.indexOf(' ') + 1).trim();
            if (line.startsWith("from ")) {
                source = value;
            } else if (line.startsWith("to ")) {
                folder = value;
            } else if (line.startsWith("main ")) {
                main = value;
            } else if (line.startsWith("load ")) {
                loads.add(value);
            } else if (line.startsWith("host ")) {
                host.add(value);
            } else if (line.startsWith("file ")) {
                String[] fields = value.split(" ", 3);
                files.add(new BundleFile(fields[0], fields[1], fields[2], null));
            } else if (line.startsWith("manifest ")) {
                String[] fields = value.split(" ", 3);
                manifest = new BundleFile(fields[0], fields[1], "manifest.json", fields[2]);
            }
        }
    }
}
