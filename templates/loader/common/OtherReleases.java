package dev.packager.loader;

import java.io.File;
import java.nio.file.Path;

/**
 * Guards a flat bundle on Linux. Its dependencies keep their names, and a process has only one library of a name, so
 * it would be given those of another release that is loaded already.
 */
final class OtherReleases {
    private static final int COLLECTIONS = 3;
    private static final int PAUSE_MILLIS = 100;

    private OtherReleases() {}

    static void refuseIfLoaded(Bundle bundle, Path folder) {
        String rival = rivalOf(bundle, folder);
        for (int attempt = 0; rival != null && attempt < COLLECTIONS; attempt++) {
            System.gc(); // the JVM unloads an undeployed application's libraries only once it has collected it
            try {
                Thread.sleep(PAUSE_MILLIS);
            } catch (InterruptedException interrupted) {
                Thread.currentThread().interrupt();
            }
            rival = rivalOf(bundle, folder);
        }
        if (rival != null) {
            throw new Names.Refusal(folder + " would be given " + rival + ", which this JVM has loaded from another "
                    + "release. Restart the JVM. To run two releases at once, bundle them with the key `libraries`, "
                    + "which gives their dependencies private names.");
        }
    }

    private static String rivalOf(Bundle bundle, Path folder) {
        String releases = folder.getParent().toString().concat("/");
        String mapped = Platform.mappedFiles();
        for (int at = mapped.indexOf(releases); at >= 0; at = mapped.indexOf(releases, at + 1)) {
            File other = new File(mapped.substring(at, mapped.indexOf('\n', at)));
            for (BundleFile file : bundle.files) {
                boolean isDependency = !bundle.loads.contains(file.name) && !file.name.equals(bundle.helper);
                boolean isElsewhere = !other.getParent().equals(folder.toString());
                if (isDependency && isElsewhere && other.getName().equals(file.name) && !file.isIntactIn(other.toPath().getParent())) {
                    return other.getPath();
                }
            }
        }
        return null;
    }
}
