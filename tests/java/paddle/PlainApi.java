import dev.packager.paddle.DataType;
import dev.packager.paddle.OneDnn;
import dev.packager.paddle.Options;
import dev.packager.paddle.Paddle;
import dev.packager.paddle.PaddleException;
import dev.packager.paddle.Predictor;
import dev.packager.paddle.Tensor;
import java.io.File;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.regex.Pattern;
import javax.management.ObjectName;

/** Each argument names a check of dev.packager.paddle. tests/paddle/paddle_models.py writes the models. */
public class PlainApi {
    private static final Path SMALL = Paths.get("models/small");
    private static final Tensor ROWS = Tensor.of(new float[] {1, 2, 3, -4, 0.5f, 6}, 2, 3);

    public static void main(String[] args) throws Exception {
        for (String name : args) {
            PlainApi.class.getDeclaredMethod(name).invoke(null);
            System.out.println("passed " + name);
        }
    }

    private static Tensor copied(String model, Tensor input) {
        try (Predictor predictor = Predictor.load(Paths.get("models", model))) {
            return predictor.run(input).get(0);
        }
    }

    static void types() {
        long[] longs = {1, -2, 1L << 40};
        Checks.equal(longs, copied("copy-int64", Tensor.of(longs, 3, 1)).longs());
        Checks.equal(new int[] {7, -8}, copied("copy-int32", Tensor.of(new int[] {7, -8}, 2, 1)).ints());
        Tensor bytes = copied("copy-uint8", Tensor.of(DataType.UINT8, new byte[] {1, -1}, 2, 1));
        Checks.equal("UINT8[2, 1] -1", bytes + " " + bytes.bytes().get(1));
        long[][] lod = {{0, 1, 3}};
        Checks.equal(lod, copied("copy-float32", Tensor.of(new float[3], 3, 1).withLod(lod)).lod());
        Checks.fails(PaddleException.class, "LoD", () ->
                copied("copy-float32", Tensor.of(new float[3], 3, 1).withLod(new long[] {0, 99})));
        Tensor doubles = Tensor.of(new double[] {0.1}, 1, 1);
        if (Paddle.version().startsWith("2.3")) {
            Checks.fails(PaddleException.class, "does not export", () -> copied("copy-float64", doubles));
            return;
        }
        Checks.equal(new double[] {0.1}, copied("copy-float64", doubles).doubles());
        boolean[] flags = {true, false};
        Checks.equal(flags, copied("copy-bool", Tensor.of(flags, 2, 1)).booleans());
    }

    static void badModels() {
        Checks.fails(PaddleException.class, "no Paddle model", () -> Predictor.load(Paths.get("absent")));
        File[] folders = new File("models/bad").listFiles();
        Checks.equal(true, folders.length > 10);
        for (File folder : folders) {
            System.out.println("trying " + folder);
            Checks.fails(PaddleException.class, "", () -> Predictor.load(folder.toPath()).run(ROWS));
        }
    }

    static void badInputs() {
        Predictor predictor = Predictor.load(SMALL);
        float[] expected = predictor.run(ROWS).get(1).floats();
        boolean usesOneDnn = predictor.usesOneDnn();
        Checks.fails(PaddleException.class, "", () -> predictor.run(Tensor.of(new float[10], 2, 5)));
        Checks.fails(PaddleException.class, "", () -> predictor.run(Tensor.of(new float[3], 3)));
        Checks.fails(PaddleException.class, "", () -> predictor.run(Tensor.of(new float[1])));
        Checks.fails(PaddleException.class, "", () -> predictor.run(Tensor.of(new long[6], 2, 3)));
        Checks.fails(PaddleException.class, "is empty", () -> predictor.run(Tensor.of(new float[0], 0, 3)));
        Checks.fails(IllegalArgumentException.class, "takes 6 elements", () -> Tensor.of(new float[5], 2, 3));
        Checks.fails(IllegalArgumentException.class, "takes [x]", () -> predictor.run());
        Checks.fails(IllegalArgumentException.class, "got [q]", () -> predictor.run(Collections.singletonMap("q", ROWS)));
        Checks.equal(expected, predictor.run(ROWS).get(1).floats());
        Checks.equal(usesOneDnn, predictor.usesOneDnn()); // a caller's mistake does not cost it the fast kernels
        predictor.close();
        predictor.close();
        Checks.fails(IllegalStateException.class, "closed", () -> predictor.run(ROWS));
        Checks.fails(PaddleException.class, "CUDA", () -> Predictor.load(SMALL, new Options().gpu(0)));
    }

    static void badShapesForOcr() {
        long[][] shapes = {{1, 1, 48, 64}, {3, 48, 64}, {1, 3, 1, 1}, {1, 3, 48, 1}, {1, 3, 33, 47}, {1, 1, 3, 48, 64}};
        for (String model : new String[] {"models/detector", "models/recogniser"}) {
            try (Predictor predictor = Predictor.load(Paths.get(model))) {
                int refused = 0;
                for (long[] shape : shapes) {
                    try {
                        predictor.run(Tensor.of(new float[(int) Arrays.stream(shape).reduce(1, (a, b) -> a * b)], shape));
                    } catch (PaddleException error) {
                        refused++;
                    }
                }
                Checks.equal(true, refused >= 3);
            }
        }
    }

    private static Tensor line(int width) {
        float[] pixels = new float[3 * 48 * width];
        for (int i = 0; i < pixels.length; i++) {
            pixels[i] = (float) Math.sin(i * 0.37 + width);
        }
        return Tensor.of(pixels, 1, 3, 48, width);
    }

    /** There are more widths than oneDNN's cache holds. Predictors are loaded and closed while the others run. */
    static void threads() throws Exception {
        ExecutorService pool = Executors.newFixedThreadPool(6);
        try (Predictor shared = Predictor.load(Paths.get("models/recogniser"))) {
            List<Callable<Void>> tasks = new ArrayList<>();
            for (int width = 32; width < 32 + 12 * 8; width += 8) {
                Tensor input = line(width);
                float[] expected = shared.run(input).get(0).floats();
                tasks.addAll(Collections.nCopies(3, () -> {
                    Checks.equal(expected, shared.run(input).get(0).floats());
                    try (Predictor own = Predictor.load(SMALL)) {
                        Checks.equal(1.25f, own.run(ROWS).get(0).floats()[0]);
                    }
                    return null;
                }));
            }
            Collections.shuffle(tasks, new java.util.Random(1));
            for (Future<Void> done : pool.invokeAll(tasks)) {
                done.get();
            }
        } finally {
            pool.shutdown();
        }
    }

    static void oneDnn() {
        Path model = Paths.get("models/recogniser");
        try (Predictor fast = Predictor.load(model);
                Predictor plain = Predictor.load(model, new Options().oneDnn(OneDnn.OFF))) {
            float[] first = fast.run(line(64)).get(0).floats();
            float[] second = plain.run(line(64)).get(0).floats();
            for (int i = 0; i < first.length; i++) {
                Checks.equal(true, Math.abs(first[i] - second[i]) < 1e-3);
            }
            System.out.println("oneDNN by default: " + fast.usesOneDnn() + ", when off: " + plain.usesOneDnn());
        }
    }

    static void signals() throws Exception {
        Paddle.load();
        Object info = ManagementFactory.getPlatformMBeanServer().invoke(
                new ObjectName("com.sun.management:type=DiagnosticCommand"), "vmInfo", null, null);
        Checks.equal(true, Pattern.compile("SIGILL: javaSignalHandler.*SA_SIGINFO").matcher((String) info).find());
    }

    private static long residentKilobytes() throws Exception {
        String line = Files.readAllLines(Paths.get("/proc/self/status")).stream()
                .filter(each -> each.startsWith("RssAnon")).findFirst().get();
        return Long.parseLong(line.replaceAll("\\D", ""));
    }

    private static void expectFlat(int warmUp, int total, Runnable step) throws Exception {
        long before = 0;
        for (int count = 0; count < total; count++) {
            before = count == warmUp ? residentKilobytes() : before;
            step.run();
        }
        long growth = residentKilobytes() - before;
        System.out.println("memory grew by " + growth + " kB in " + (total - warmUp) + " steps");
        Checks.equal(true, growth < 8_000);
    }

    /** Start the JVM with a heap that is touched in full, so that only native memory can grow. */
    static void memory() throws Exception {
        try (Predictor predictor = Predictor.load(SMALL)) {
            expectFlat(1_000, 10_000, () -> predictor.run(ROWS));
        }
        expectFlat(10, 40, () -> {
            try (Predictor predictor = Predictor.load(Paths.get("models/heavy"))) {
                predictor.run(ROWS);
            }
        });
    }
}
