import java.util.Arrays;
import java.util.function.Supplier;

/** Prints the median milliseconds of a call, on the inputs of PP-OCR's detector or recogniser. */
final class Timing {
    private static final int WARM_UP = 5;
    private static final int CALLS = 21;

    private Timing() {}

    static long[] shapeFor(String model) {
        return model.endsWith("detector") ? new long[] {1, 3, 640, 640} : new long[] {1, 3, 48, 320};
    }

    static float[] pixels(long[] shape) {
        float[] pixels = new float[(int) (shape[1] * shape[2] * shape[3])];
        Arrays.fill(pixels, 0.5f);
        return pixels;
    }

    static void print(Supplier<float[]> call) {
        long[] times = new long[CALLS];
        for (int i = -WARM_UP; i < CALLS; i++) {
            long start = System.nanoTime();
            call.get();
            times[Math.max(i, 0)] = System.nanoTime() - start;
        }
        Arrays.sort(times);
        System.out.println(times[CALLS / 2] / 1e6);
    }
}
