import com.sun.jna.Function;
import com.sun.jna.Library;
import com.sun.jna.Native;
import com.sun.jna.NativeLibrary;
import com.sun.jna.Platform;
import com.sun.jna.Pointer;
import com.sun.jna.Structure;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.nio.file.StandardCopyOption;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;

/**
 * Runs a model of one matrix product through Paddle's C++ or C API. It calls the functions by their exported names,
 * so no header or compiler is needed. scripts/make_model.py writes the model.
 */
public final class PaddleSmoke {
    private static final float[] INPUT = {1, 2, 3, -4, 0.5f, 6};
    private static final int[] SHAPE = {2, 3};
    private static final float[] EXPECTED = {1.25f, 12.5f, 10, -6.75f, -5.75f, 20.5f, 15, -18.5f};
    private static final String PROGRAM = "paddle.pdmodel";
    private static final String PARAMETERS = "paddle.pdiparams";
    private static final int OBJECT_SIZE = 1 << 16; // far more than any of the C++ objects needs
    private static final int RTLD_LAZY = 1;

    /** The launcher takes an exception of this name to mean that there is nothing to test. */
    static final class SmokeSkipped extends RuntimeException {
        SmokeSkipped(String reason) {
            super(reason);
        }
    }

    /** Too large for registers, so the caller supplies its address, as for a C++ smart pointer. */
    @Structure.FieldOrder({"object", "rest"})
    public static final class SmartPointer extends Structure implements Structure.ByValue {
        public Pointer object;
        public long[] rest = new long[7];
    }

    private final Map<String, Function> functions;
    private final String cppLibrary;

    private PaddleSmoke(Map<String, Function> functions, String cppLibrary) {
        this.functions = functions;
        this.cppLibrary = cppLibrary;
    }

    public static void main(String[] args) throws IOException {
        for (String name : new String[] {PROGRAM, PARAMETERS}) {
            try (InputStream in = PaddleSmoke.class.getResourceAsStream(name)) {
                Files.copy(in, Paths.get(name), StandardCopyOption.REPLACE_EXISTING);
            }
        }
        // JNA's default would make the library global, which System.load does not.
        Map<String, ?> local = Platform.isWindows()
                ? Collections.emptyMap()
                : Collections.singletonMap(Library.OPTION_OPEN_FLAGS, RTLD_LAZY);
        PaddleSmoke smoke = forFirstApiOf(NativeLibrary.getInstance(System.getProperty("packager.main"), local));
        float[] found = smoke.cppLibrary.equals("none") ? smoke.predictInC() : smoke.predict();
        if (!Arrays.equals(found, EXPECTED)) {
            throw new AssertionError("it gave " + Arrays.toString(found) + ", not " + Arrays.toString(EXPECTED));
        }
    }

    private static PaddleSmoke forFirstApiOf(NativeLibrary paddle) throws IOException {
        Properties apis = new Properties();
        try (InputStream in = PaddleSmoke.class.getResourceAsStream("paddle-apis.properties")) {
            apis.load(in);
        }
        for (int api = 1; apis.containsKey(api + ".library"); api++) {
            String prefix = api + ".";
            Map<String, Function> functions = new HashMap<>();
            try {
                for (String key : apis.stringPropertyNames()) {
                    if (key.startsWith(prefix) && !key.endsWith(".library")) {
                        functions.put(key.substring(prefix.length()), paddle.getFunction(apis.getProperty(key)));
                    }
                }
            } catch (UnsatisfiedLinkError notThisApi) {
                continue;
            }
            return new PaddleSmoke(functions, apis.getProperty(prefix + "library"));
        }
        throw new SmokeSkipped("the main library exports none of the APIs that the test knows");
    }

    private float[] predict() {
        Pointer config = allocate(OBJECT_SIZE);
        call("config", config, string(PROGRAM), string(PARAMETERS));
        if (functions.containsKey("zero_copy")) {
            call("zero_copy", config, 0);
        }
        Pointer predictor = smartPointerFrom("create", config);
        Pointer input = tensor("input", predictor, "x");
        call("reshape", input, vector(SHAPE));
        call("write", input, INPUT);
        call("run", predictor);
        float[] result = new float[EXPECTED.length];
        call("read", tensor("output", predictor, "y"), result);
        return result;
    }

    private float[] predictInC() {
        Pointer config = pointerFrom("config");
        call("model", config, PROGRAM, PARAMETERS);
        Pointer predictor = pointerFrom("create", config);
        Pointer input = pointerFrom("input", predictor, "x");
        call("reshape", input, (long) SHAPE.length, SHAPE);
        call("write", input, INPUT);
        call("run", predictor);
        float[] result = new float[EXPECTED.length];
        call("read", pointerFrom("output", predictor, "y"), result);
        return result;
    }

    private Pointer pointerFrom(String function, Object... arguments) {
        return functions.get(function).invokePointer(arguments);
    }

    private void call(String function, Object... arguments) {
        functions.get(function).invokeVoid(arguments);
    }

    private Pointer smartPointerFrom(String function, Object... arguments) {
        return ((SmartPointer) functions.get(function).invoke(SmartPointer.class, arguments)).object;
    }

    private Pointer tensor(String method, Pointer predictor, String name) {
        if (!cppLibrary.equals("msvc")) {
            return smartPointerFrom(method, predictor, string(name));
        }
        Pointer result = allocate(OBJECT_SIZE); // MSVC passes `this` before the address of the result
        call(method, predictor, result, string(name));
        return result.getPointer(0);
    }

    /** A std::vector is the addresses of its start, its end, and the end of its room. */
    private static Pointer vector(int[] values) {
        Pointer data = allocate(Integer.BYTES * values.length);
        data.write(0, values, 0, values.length);
        long start = Pointer.nativeValue(data);
        long end = start + Integer.BYTES * values.length;
        return words(start, end, end);
    }

    /** A std::string in its heap form. */
    private Pointer string(String value) {
        byte[] text = value.getBytes(StandardCharsets.UTF_8);
        long size = text.length;
        long capacity = 64;
        long[] copyOnWriteHeader = {size, capacity, 0};
        int headerSize = Long.BYTES * copyOnWriteHeader.length;
        Pointer block = allocate(headerSize + (int) capacity + 1);
        block.write(0, copyOnWriteHeader, 0, copyOnWriteHeader.length);
        block.write(headerSize, text, 0, text.length);
        long data = Pointer.nativeValue(block) + headerSize;
        switch (cppLibrary) {
            case "libstdc++":
                return words(data, size, capacity, 0);
            case "libstdc++-cow":
                return words(data);
            case "msvc":
                return words(data, 0, size, capacity);
            default: // libc++ marks the heap form by one bit of the capacity
                return Platform.isARM() ? words(data, size, capacity | Long.MIN_VALUE) : words(capacity | 1, size, data);
        }
    }

    private static Pointer words(long... values) {
        Pointer block = allocate(Long.BYTES * values.length);
        block.write(0, values, 0, values.length);
        return block;
    }

    /** Never freed, since Paddle may keep a pointer to it. */
    private static Pointer allocate(int size) {
        Pointer block = new Pointer(Native.malloc(size));
        block.clear(size);
        return block;
    }
}
