package dev.packager.loader;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.math.BigInteger;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermission;
import java.security.MessageDigest;

/** One file of a bundle, with the size and the hash that it must have. */
final class BundleFile {
    private static final int BUFFER_SIZE = 1 << 18;

    final String sha256;
    final long size;
    final String name;
    final String ownPath; // only for a file that does not lie with the libraries
    boolean isExecutable;
    String sameAs; // the file that has its bytes, if it is not stored itself
    RootSlots slots; // null if it has none

    BundleFile(String sha256, String size, String name, String ownPath) {
        this.sha256 = sha256;
        this.size = Long.parseLong(size);
        this.name = name;
        this.ownPath = ownPath;
    }

    /** Opens the installed file as it was in the bundle. */
    InputStream openIn(Path root) throws IOException {
        return slots == null ? Files.newInputStream(root.resolve(name)) : slots.openAsBundled(root.resolve(name));
    }

    /** Tells whether it is undamaged, and has been installed for a folder other than this one. */
    boolean isForAnotherFolderThan(Path root) {
        return slots != null && hasItsContentIn(root) && !slots.leadTo(root, root.resolve(name));
    }

    boolean isIntactIn(Path root) {
        return hasItsContentIn(root) && (slots == null || slots.leadTo(root, root.resolve(name)));
    }

    private boolean hasItsContentIn(Path root) {
        Path path = root.resolve(name);
        if (!Files.isRegularFile(path)) { // reading a FIFO would block
            return false;
        }
        try (InputStream in = openIn(root)) {
            check(in, null);
            return !isExecutable || Platform.OS.equals("win")
                    || Files.getPosixFilePermissions(path).contains(PosixFilePermission.OWNER_EXECUTE);
        } catch (IOException damaged) {
            return false;
        }
    }

    /** Gives a saved file its mode, and the folder that it will be installed in. */
    void finish(Path path, Path root) throws IOException {
        if (slots != null) {
            slots.fill(path, root);
        }
        if (isExecutable) {
            path.toFile().setExecutable(true, false);
        }
    }

    void save(InputStream in, Path target) throws IOException {
        try (OutputStream out = Files.newOutputStream(target)) {
            check(in, out);
        }
    }

    /** Reads the file to its end, copying it to {@code out} if there is one. */
    void check(InputStream in, OutputStream out) throws IOException {
        MessageDigest digest = Support.sha256();
        byte[] buffer = new byte[(int) Math.min(size + 1, BUFFER_SIZE)];
        long total = 0;
        for (int count = fill(in, buffer); count > 0; count = fill(in, buffer)) {
            total += count;
            if (total > size) {
                throw new SourceException("it is larger than the " + size + " bytes that are pinned", null);
            }
            digest.update(buffer, 0, count);
            if (out != null) {
                out.write(buffer, 0, count);
            }
        }
        BigInteger found = new BigInteger(1, digest.digest());
        if (!found.equals(new BigInteger(sha256, 16))) {
            throw new SourceException(String.format("its SHA-256 is %064x, but %s is pinned", found, sha256), null);
        }
    }

    /** A decompressor hands over little at a time, and each write to the disk has its cost. */
    private static int fill(InputStream in, byte[] buffer) throws SourceException {
        int filled = 0;
        try {
            for (int count = 0; count >= 0 && filled < buffer.length; filled += Math.max(count, 0)) {
                count = in.read(buffer, filled, buffer.length - filled);
            }
        } catch (IOException error) {
            throw new SourceException(error.toString(), error);
        }
        return filled;
    }
}
