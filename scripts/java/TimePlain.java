import dev.packager.paddle.Options;
import dev.packager.paddle.Predictor;
import dev.packager.paddle.Tensor;
import java.nio.file.Paths;

/** Times a model through the plain API. The arguments are its folder and the number of threads. */
public final class TimePlain {
    private TimePlain() {}

    public static void main(String[] args) {
        long[] shape = Timing.shapeFor(args[0]);
        float[] pixels = Timing.pixels(shape);
        try (Predictor predictor = Predictor.load(Paths.get(args[0]), new Options().threads(Integer.parseInt(args[1])))) {
            Timing.print(() -> predictor.run(Tensor.of(pixels, shape)).get(0).floats());
        }
    }
}
