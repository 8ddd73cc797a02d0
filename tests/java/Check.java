import com.sun.jna.NativeLibrary;

/** A smoke test that calls `void check(float *result)` in the main library, and reports the result. */
public class Check {
    public static void main(String[] args) {
        float[] result = new float[1];
        NativeLibrary.getInstance(System.getProperty("packager.main")).getFunction("check").invoke(new Object[] {result});
        System.out.print("\nvalue " + result[0] + "\n");
    }
}
