import java.lang.reflect.Field;
import java.util.Arrays;
import net.jpountz.lz4.LZ4Factory;
import net.jpountz.xxhash.XXHashFactory;

/** Compresses and hashes through lz4-java's classes. The load test has loaded the library. */
public final class UseLz4 {
    public static void main(String[] args) throws Exception {
        Field isLoaded = Class.forName("net.jpountz.util.Native").getDeclaredField("loaded");
        isLoaded.setAccessible(true);
        isLoaded.set(null, true);
        byte[] data = new byte[100_000];
        byte[] packed = LZ4Factory.nativeInstance().highCompressor().compress(data);
        int hash = XXHashFactory.nativeInstance().hash32().hash(data, 0, 99, 1);
        if (!Arrays.equals(data, LZ4Factory.safeInstance().safeDecompressor().decompress(packed, data.length))
                || hash != XXHashFactory.safeInstance().hash32().hash(data, 0, 99, 1)) {
            throw new AssertionError("the native code disagrees with the Java code");
        }
    }
}
