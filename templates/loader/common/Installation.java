package dev.packager.loader;

import java.io.File;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.zip.CRC32;

/** Chooses the folder that a bundle is loaded from, and has it filled. No installation is ever deleted. */
final class Installation {
    static final String COPY = "-copy";

    private Installation() {}

    /**
     * Returns a complete folder. Copies are numbered from 1, and a later one is made from {@code original}.
     *
     * @throws UnsatisfiedLinkError if there is no place for it
     */
    static Path of(Bundle bundle, int copy, Path original) {
        String name = copy == 1 ? bundle.folder : bundle.folder + COPY + copy;
        List<String> reasons = new ArrayList<>();
        for (CacheRoot root : CacheRoot.candidates()) {
            try {
                root.prepare();
                // The real path is written into the files, since a symbolic link may go while they are in use.
                return complete(bundle, root.path.toRealPath().resolve(name), original);
            } catch (SourceException error) { // another folder would not help
                throw Support.failure("Cannot install " + root.path.resolve(name) + ": " + error.getMessage(), error);
            } catch (IOException error) {
                reasons.add(root.path + ": " + Support.describe(error));
            }
        }
        throw new UnsatisfiedLinkError("Cannot find a writable directory that allows execution, for "
                + NativeLoader.PRODUCT + " (" + String.join("; ", reasons) + "). Name one with -D"
                + NativeLoader.PROPERTY_PREFIX + "cache=FOLDER.");
    }

    /** A cache may be mounted at several paths. Files that name one of them stay, and each other path gets its own. */
    private static Path complete(Bundle bundle, Path usual, Path original) throws IOException {
        if (new Stamp(bundle, usual).isCurrent()) {
            return usual;
        }
        Path own = forThisPathAlone(usual);
        if (!new File(own.toString()).isDirectory() && new Installer(bundle, usual).install(original)) {
            return usual;
        }
        if (!new Stamp(bundle, own).isCurrent() && !new Installer(bundle, own).install(original)) {
            throw new IOException(own + " was installed for another folder");
        }
        return own;
    }

    /** `packager fetch` makes the same name. */
    private static Path forThisPathAlone(Path usual) {
        CRC32 checksum = new CRC32();
        checksum.update(RootSlots.textFor(usual));
        return usual.resolveSibling(
                String.join("", usual.getFileName().toString(), "-at", Long.toHexString(checksum.getValue())));
    }
}
