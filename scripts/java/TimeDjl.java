import ai.djl.Model;
import ai.djl.inference.Predictor;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.types.Shape;
import ai.djl.translate.NoopTranslator;
import ai.djl.translate.TranslateException;
import java.nio.file.Paths;
import java.util.Collections;

/** Times a model through DJL's engine PaddlePaddle. The arguments are its folder and the number of threads. */
public final class TimeDjl {
    private TimeDjl() {}

    public static void main(String[] args) throws Exception {
        long[] shape = Timing.shapeFor(args[0]);
        float[] pixels = Timing.pixels(shape);
        try (Model model = Model.newInstance("model", "PaddlePaddle")) {
            model.load(Paths.get(args[0]), null, Collections.singletonMap("CMLNumThreads", args[1]));
            Predictor<NDList, NDList> predictor = model.newPredictor(new NoopTranslator());
            Timing.print(() -> {
                try (NDManager manager = model.getNDManager().newSubManager()) {
                    return predictor.predict(new NDList(manager.create(pixels, new Shape(shape)))).head().toFloatArray();
                } catch (TranslateException error) {
                    throw new IllegalStateException(error);
                }
            });
        }
    }
}
