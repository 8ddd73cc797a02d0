package dev.packager.loader;

import java.io.FilterInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.RandomAccessFile;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Map;
import java.util.TreeMap;

/** The places in a file where the folder that its bundle is installed in must be written, padded with slashes. */
final class RootSlots {
    private static final int SIZE = 255;
    private static final String NOWHERE = "/dev/null"; // what they hold in the bundle
    private static final int SIGNED_PAGE = 4096;
    private static final int HASH_SIZE = 32;

    private final long pageHashes; // in a Mach-O file, where its signature has the hash of the first page. Otherwise 0
    private final long[] offsets;
    long signedSize = Long.MAX_VALUE; // where the last page that the signature covers ends

    RootSlots(String[] numbers) {
        pageHashes = Long.parseLong(numbers[0]);
        offsets = new long[numbers.length - 1];
        for (int i = 0; i < offsets.length; i++) {
            offsets[i] = Long.parseLong(numbers[i + 1]);
        }
    }

    static byte[] textFor(Path folder) {
        String path = folder.normalize().toString();
        return Support.asTheOsSpells(Platform.OS.equals("win") ? path.replace('\\', '/') : path);
    }

    private static byte[] padded(byte[] name) throws IOException {
        if (name.length > SIZE) {
            throw new IOException("the bundle has room for a path of " + SIZE + " bytes only");
        }
        byte[] text = Arrays.copyOf(name, SIZE);
        Arrays.fill(text, name.length, SIZE, (byte) '/');
        return text;
    }

    private static byte[] read(RandomAccessFile file, long offset, int size) throws IOException {
        byte[] data = new byte[size];
        file.seek(offset);
        file.readFully(data);
        return data;
    }

    /** Copies into a buffer, which starts at {@code start} in the file, those of the changes that fall within it. */
    private static void apply(Map<Long, byte[]> changes, byte[] buffer, int from, int count, long start) {
        for (Map.Entry<Long, byte[]> change : changes.entrySet()) {
            long first = Math.max(change.getKey(), start);
            long end = Math.min(change.getKey() + change.getValue().length, start + count);
            if (first < end) {
                System.arraycopy(change.getValue(), (int) (first - change.getKey()), buffer,
                        from + (int) (first - start), (int) (end - first));
            }
        }
    }

    /** Returns the bytes that the file has at each offset once the slots hold a text. */
    private Map<Long, byte[]> changesFor(RandomAccessFile file, byte[] text) throws IOException {
        Map<Long, byte[]> changes = new TreeMap<>();
        for (long offset : offsets) {
            changes.put(offset, text);
        }
        for (int i = 0; pageHashes != 0 && i < 2 * offsets.length; i++) { // a slot may lie on two pages
            long page = (offsets[i / 2] + i % 2 * (SIZE - 1)) / SIGNED_PAGE;
            byte[] content = read(file, page * SIGNED_PAGE, (int) Math.min(SIGNED_PAGE, signedSize - page * SIGNED_PAGE));
            apply(changes, content, 0, content.length, page * SIGNED_PAGE);
            changes.put(pageHashes + page * HASH_SIZE, Support.sha256().digest(content));
        }
        return changes;
    }

    void fill(Path path, Path root) throws IOException {
        try (RandomAccessFile file = new RandomAccessFile(path.toFile(), "rw")) {
            for (Map.Entry<Long, byte[]> change : changesFor(file, padded(textFor(root))).entrySet()) {
                file.seek(change.getKey());
                file.write(change.getValue());
            }
        }
    }

    /** Tells whether the slots of an installed file name this folder, by any path. */
    boolean leadTo(Path root, Path path) {
        try (RandomAccessFile file = new RandomAccessFile(path.toFile(), "r")) {
            Path named = CacheRoot.path(new String(read(file, offsets[0], SIZE), Support.OS_CHARSET));
            return named != null && named.isAbsolute() && Files.isSameFile(named, root);
        } catch (IOException leadsNowhere) {
            return false;
        }
    }

    /** Opens a file as it was in the bundle. Fails unless all its slots hold one text. */
    InputStream openAsBundled(Path path) throws IOException {
        final Map<Long, byte[]> original;
        try (RandomAccessFile file = new RandomAccessFile(path.toFile(), "r")) {
            for (Map.Entry<Long, byte[]> change : changesFor(file, read(file, offsets[0], SIZE)).entrySet()) {
                if (!Arrays.equals(change.getValue(), read(file, change.getKey(), change.getValue().length))) {
                    throw new IOException("its root slots are damaged");
                }
            }
            original = changesFor(file, padded(NOWHERE.getBytes(StandardCharsets.UTF_8)));
        }
        return new FilterInputStream(Files.newInputStream(path)) {
            private long position;

            @Override
            public int read(byte[] buffer, int from, int most) throws IOException {
                int count = super.read(buffer, from, most);
                apply(original, buffer, from, count, position);
                position += count;
                return count;
            }
        };
    }
}
