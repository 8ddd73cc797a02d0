import dev.packager.paddle.OneDnn;
import dev.packager.paddle.Options;
import dev.packager.paddle.Paddle;
import dev.packager.paddle.PaddleException;
import dev.packager.paddle.Predictor;
import dev.packager.paddle.Tensor;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.nio.file.StandardCopyOption;
import java.util.Arrays;
import java.util.Collections;
import java.util.Map;

/**
 * Runs a matrix product and a convolution through the API that users get, with oneDNN and without, in each format that
 * this Paddle reads. scripts/make_model.py writes the model.
 */
public final class PaddleSmoke {
    private static final Tensor INPUT = Tensor.of(new float[] {1, 2, 3, -4, 0.5f, 6}, 2, 3);
    private static final float[] PRODUCT = {1.25f, 12.5f, 10, -6.75f, -5.75f, 20.5f, 15, -18.5f};
    private static final float[] CONVOLVED = {
        2.25f, -17.75f, -18.75f, 19f, 45.25f, -59.75f, -47.5f, 82.75f,
        -46.5f, -39.25f, 76.5f, 34f, -54.5f, -51.25f, 96.25f, 39f,
    };
    private static final float TOLERANCE = 1e-3f;

    /** The launcher takes an exception of this name to mean that there is nothing to test. */
    static final class SmokeSkipped extends RuntimeException {
        private static final long serialVersionUID = 1;

        SmokeSkipped(String reason) {
            super(reason);
        }
    }

    private PaddleSmoke() {}

    public static void main(String[] args) throws IOException {
        loadPaddle(Paths.get(System.getProperty("packager.main")));
        copyResource("paddle.pdiparams", "paddle.pdiparams");
        check(copyResource("paddle.pdmodel", "paddle.pdmodel"));
        if (Paddle.version().matches("([3-9]|\\d\\d+)\\..*")) {
            check(copyResource("paddle.json", "paddle.json"));
        }
    }

    /** A folder with no bridge, such as DJL's own or a wheel, is lent one. */
    private static void loadPaddle(Path main) throws IOException {
        String name = System.mapLibraryName("paddle_bridge");
        if (Files.exists(main.resolveSibling(name))) {
            Paddle.load(main, main.resolveSibling(name));
            return;
        }
        String os = name.endsWith(".dll") ? "win" : name.endsWith(".dylib") ? "osx" : "linux";
        String build = os + "-" + System.getProperty("os.arch").replace("amd64", "x86_64");
        if (PaddleSmoke.class.getResource(build) == null) {
            throw new SmokeSkipped("there is no bridge for " + build);
        }
        try {
            Paddle.load(main, copyResource(build, name));
        } catch (PaddleException | UnsatisfiedLinkError unsuited) {
            throw new SmokeSkipped("the main library does not export the C++ inference API of Paddle 2");
        }
    }

    private static Path copyResource(String resource, String name) throws IOException {
        try (InputStream in = PaddleSmoke.class.getResourceAsStream(resource)) {
            Files.copy(in, Paths.get(name), StandardCopyOption.REPLACE_EXISTING);
        }
        return Paths.get(name);
    }

    private static void check(Path model) {
        for (OneDnn choice : new OneDnn[] {OneDnn.OFF, OneDnn.AUTO}) {
            try (Predictor predictor = Predictor.load(model, new Options().oneDnn(choice))) {
                Map<String, Tensor> outputs = predictor.run(Collections.singletonMap("x", INPUT));
                expect(model, outputs.get("y").floats(), PRODUCT);
                expect(model, outputs.get("z").floats(), CONVOLVED);
            }
        }
    }

    private static void expect(Path model, float[] found, float[] expected) {
        boolean isRight = found.length == expected.length;
        for (int i = 0; isRight && i < found.length; i++) {
            isRight = Math.abs(found[i] - expected[i]) < TOLERANCE;
        }
        if (!isRight) {
            throw new AssertionError(model + " gave " + Arrays.toString(found) + ", not " + Arrays.toString(expected));
        }
    }
}
