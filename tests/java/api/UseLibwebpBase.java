import static com.acme.libwebp_base.C.*;

import java.lang.foreign.Arena;
import java.lang.foreign.ValueLayout;

/** Encodes two pixels without loss, and decodes them. */
public final class UseLibwebpBase {
    private UseLibwebpBase() {}

    public static void main(String[] args) {
        try (Arena arena = Arena.ofConfined()) {
            var pixels = arena.allocateFrom(ValueLayout.JAVA_BYTE, new byte[] {1, 2, 3, 4, 5, 6});
            var slot = arena.allocate(ValueLayout.ADDRESS);
            long size = WebPEncodeLosslessRGB(pixels, 2, 1, 6, slot);
            var width = arena.allocate(ValueLayout.JAVA_INT);
            var decoded = WebPDecodeRGB(slot.get(ValueLayout.ADDRESS, 0), size, width, null);
            System.out.println(width.get(ValueLayout.JAVA_INT, 0) + " " + decoded.get(ValueLayout.JAVA_BYTE, 5));
        }
    }
}
