import static com.acme.zstd.C.*;

import com.acme.zstd.ZSTD_inBuffer;
import com.acme.zstd.ZSTD_outBuffer;
import java.lang.foreign.Arena;

/** Compresses through the streaming interface, whose buffers are structs. */
public final class UseZstd {
    private UseZstd() {}

    public static void main(String[] args) {
        try (Arena arena = Arena.ofConfined()) {
            var in = ZSTD_inBuffer.allocate(arena);
            in.src(arena.allocateFrom("ab".repeat(500)));
            in.size(1001);
            var out = ZSTD_outBuffer.allocate(arena);
            out.dst(arena.allocate(100));
            out.size(100);
            var context = ZSTD_createCCtx();
            ZSTD_compressStream2(context, out, in, ZSTD_e_end);
            ZSTD_freeCCtx(context);
            var text = arena.allocate(2000);
            System.out.println(ZSTD_decompress(text, 2000, out.dst(), out.pos()) + " " + text.getString(996) + " "
                    + ZSTD_cParam_getBounds(arena, ZSTD_c_compressionLevel).upperBound());
        }
    }
}
