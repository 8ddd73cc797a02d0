import ai.djl.Model;
import ai.djl.inference.Predictor;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.types.Shape;
import ai.djl.translate.NoopTranslator;
import ai.djl.translate.TranslateException;
import java.io.File;
import java.nio.file.Files;
import java.nio.file.Paths;
import javax.imageio.ImageIO;

/** The example's reader, on whichever PaddlePaddle engine DJL finds. It takes a loopback URL, then as PaddleOcr. */
public class OcrWithDjl {
    public static void main(String[] args) throws Exception {
        Predict.mapDownloadHostTo(args[0]);
        try (Model detector = Model.newInstance("detector", "PaddlePaddle");
                Model recogniser = Model.newInstance("recogniser", "PaddlePaddle")) {
            detector.load(Paths.get(args[1]));
            recogniser.load(Paths.get(args[2]));
            TextReader reader = new TextReader(run(detector), run(recogniser), Files.readAllLines(Paths.get(args[3])));
            reader.read(ImageIO.read(new File(args[4]))).forEach(System.out::println);
        }
    }

    private static TextReader.Model run(Model model) {
        return (planes, height, width) -> {
            try (Predictor<NDList, NDList> predictor = model.newPredictor(new NoopTranslator());
                    NDManager manager = model.getNDManager().newSubManager()) {
                NDList input = new NDList(manager.create(planes, new Shape(1, 3, height, width)));
                return predictor.predict(input).head().toFloatArray();
            } catch (TranslateException error) {
                throw new IllegalStateException(error);
            }
        };
    }
}
