import dev.packager.paddle.Options;
import dev.packager.paddle.Predictor;
import dev.packager.paddle.Tensor;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.List;
import javax.imageio.ImageIO;

/** Prints the lines of a picture. Its arguments are the detector, the recogniser, its alphabet, and the picture. */
public final class PaddleOcr {
    private PaddleOcr() {}

    public static void main(String[] args) throws IOException {
        Options options = new Options().threads(Runtime.getRuntime().availableProcessors());
        try (Predictor detector = Predictor.load(Paths.get(args[0]), options);
                Predictor recogniser = Predictor.load(Paths.get(args[1]), options)) {
            List<String> alphabet = Files.readAllLines(Paths.get(args[2]));
            TextReader reader = new TextReader(asModel(detector), asModel(recogniser), alphabet);
            reader.read(ImageIO.read(new File(args[3]))).forEach(System.out::println);
        }
    }

    private static TextReader.Model asModel(Predictor predictor) {
        return (planes, height, width) -> predictor.run(Tensor.of(planes, 1, 3, height, width)).get(0).floats();
    }
}
