import ai.djl.Model;
import ai.djl.inference.Predictor;
import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDList;
import ai.djl.translate.NoopTranslator;
import java.io.IOException;
import java.net.URL;
import java.net.URLConnection;
import java.net.URLStreamHandler;
import java.nio.file.Paths;
import java.util.Arrays;

/**
 * Predicts with unmodified DJL. The arguments are a loopback URL and the engine. DJL's download host is mapped to that
 * URL, and all other hosts are refused.
 */
public class Predict {
    static void mapDownloadHostTo(String url) throws IOException {
        if (!"true".equals(System.getenv("OPT_OUT_TRACKING"))) {
            throw new IllegalStateException("OPT_OUT_TRACKING must be true");
        }
        URL loopback = new URL(url); // made first, so it keeps the JDK's own handler
        URLStreamHandler guard = new URLStreamHandler() {
            @Override
            protected URLConnection openConnection(URL url) throws IOException {
                if (!url.getHost().equals("publish.djl.ai")) {
                    throw new IOException("refused: " + url);
                }
                return new URL(loopback, url.getPath()).openConnection();
            }
        };
        URL.setURLStreamHandlerFactory(protocol -> protocol.startsWith("http") ? guard : null);
    }

    public static void main(String[] args) throws Exception {
        mapDownloadHostTo(args[0]);
        try (Model model = Model.newInstance("model", args[1])) {
            model.load(Paths.get("model"));
            try (Predictor<NDList, NDList> predictor = model.newPredictor(new NoopTranslator())) {
                NDArray x = model.getNDManager().create(new float[][] {{1, 2, 3}, {-4, 0.5f, 6}});
                x.setName("x");
                System.out.println("result " + Arrays.toString(predictor.predict(new NDList(x)).head().toFloatArray()));
            }
        }
    }
}
