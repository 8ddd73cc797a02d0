import com.sun.jna.Library;
import com.sun.jna.Memory;
import com.sun.jna.NativeLibrary;
import com.sun.jna.Platform;
import com.sun.jna.Pointer;
import com.sun.jna.ptr.PointerByReference;
import java.io.File;
import java.util.Arrays;
import java.util.Collections;
import java.util.Map;

/** Multiplies two matrices through LibTorch's C interface, which reaches its BLAS. */
public final class TorchSmoke {
    private static final float[] LEFT = {1, 2, 3, -4, 0.5f, 6};
    private static final float[] RIGHT = {0.5f, -1, 2, 0.25f, 1.5f, 3, -2, 1, -0.75f, 2.5f, 4, -3};
    private static final float[] PRODUCT = {1.25f, 12.5f, 10, -6.75f, -5.75f, 20.5f, 15, -18.5f};
    private static final int RTLD_LAZY = 1;

    /** The launcher takes an exception of this name to mean that there is nothing to test. */
    static final class SmokeSkipped extends RuntimeException {
        SmokeSkipped(String reason) {
            super(reason);
        }
    }

    private final NativeLibrary torch;

    private TorchSmoke(File library) {
        // JNA's default would make the library global, which System.load does not.
        Map<String, ?> local = Platform.isWindows()
                ? Collections.emptyMap()
                : Collections.singletonMap(Library.OPTION_OPEN_FLAGS, RTLD_LAZY);
        torch = NativeLibrary.getInstance(library.getPath(), local);
    }

    public static void main(String[] args) {
        File main = new File(System.getProperty("packager.main"));
        File library = new File(main.getParentFile(), System.mapLibraryName("torch_cpu"));
        if (!library.exists()) {
            throw new SmokeSkipped("there is no " + library.getName());
        }
        new TorchSmoke(library).multiply();
    }

    private void multiply() {
        try {
            torch.getFunction("aoti_torch_mm_out");
        } catch (UnsatisfiedLinkError error) {
            throw new SmokeSkipped("this PyTorch is older than the C interface that the test calls");
        }
        Memory left = floats(LEFT);
        Memory right = floats(RIGHT);
        Memory result = floats(new float[PRODUCT.length]);
        check(call("aoti_torch_mm_out", tensor(result, 2, 4), tensor(left, 2, 3), tensor(right, 3, 4)));
        float[] found = result.getFloatArray(0, PRODUCT.length);
        left.close();
        right.close();
        if (!Arrays.equals(found, PRODUCT)) {
            throw new AssertionError("it gave " + Arrays.toString(found) + ", not " + Arrays.toString(PRODUCT));
        }
    }

    private Pointer tensor(Memory data, long rows, long columns) {
        long[] sizes = {rows, columns};
        long[] strides = {columns, 1};
        int type = call("aoti_torch_dtype_float32");
        int device = call("aoti_torch_device_type_cpu");
        PointerByReference tensor = new PointerByReference();
        check(call("aoti_torch_create_tensor_from_blob", data, 2L, sizes, strides, 0L, type, device, 0, tensor));
        return tensor.getValue();
    }

    private int call(String function, Object... arguments) {
        return torch.getFunction(function).invokeInt(arguments);
    }

    private static void check(int status) {
        if (status != 0) {
            throw new IllegalStateException("LibTorch returned the status " + status);
        }
    }

    private static Memory floats(float[] values) {
        Memory memory = new Memory((long) Float.BYTES * values.length);
        memory.write(0, values, 0, values.length);
        return memory;
    }
}
