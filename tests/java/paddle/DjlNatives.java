import ai.djl.Model;
import ai.djl.engine.EngineException;
import ai.djl.inference.Predictor;
import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.types.Shape;
import ai.djl.paddlepaddle.engine.PpNDArray;
import ai.djl.paddlepaddle.jni.JniUtils;
import ai.djl.translate.NoopTranslator;
import ai.djl.translate.TranslateException;
import java.nio.file.Paths;
import java.util.HashMap;
import java.util.Map;

/** Reaches the native methods of DJL 0.27's engine that reading a picture does not. */
public class DjlNatives {
    public static void main(String[] args) throws Exception {
        Predict.mapDownloadHostTo(args[0]);
        Map<String, String> options = new HashMap<>();
        options.put("removePass", "fc_fuse_pass,conv_bn_fuse_pass");
        options.put("DisableGlog", "");
        options.put("CMLNumThreads", "2");
        options.put("SwitchIrOptim", "false");
        options.put("enableONNXRuntime", "");
        options.put("enableOrtOptimization", "");
        try (Model model = Model.newInstance("copy", "PaddlePaddle")) {
            model.load(Paths.get("models/copy-float32"), null, options);
            PpNDArray input = (PpNDArray) model.getNDManager().create(new float[] {1, 2, 3}, new Shape(3, 1));
            input.setLoD(new long[][] {{0, 1, 3}});
            input.setName("\u4e2d\u6587");
            Checks.equal("\u4e2d\u6587", input.getName());
            try (Predictor<NDList, NDList> predictor = model.newPredictor(new NoopTranslator())) {
                PpNDArray output = (PpNDArray) predictor.predict(new NDList(input)).head();
                Checks.equal(new float[] {1, 2, 3}, output.toFloatArray());
                Checks.equal(new long[][] {{0, 1, 3}}, output.getLoD());
            }
            long config = JniUtils.createConfig("absent", "absent", ai.djl.Device.cpu());
            JniUtils.useFeedFetchOp(config);
            JniUtils.enableMKLDNN(config);
            Checks.fails(EngineException.class, "cannot be opened", () -> JniUtils.createPredictor(config));
            JniUtils.deleteConfig(config);
        }
        try (Model model = Model.newInstance("small", "PaddlePaddle")) {
            Checks.fails(EngineException.class, "not a Paddle model", () -> model.load(Paths.get("models/bad/random")));
            model.load(Paths.get("models/small"));
            NDArray wrong = model.getNDManager().create(new float[10], new Shape(2, 5));
            try (Predictor<NDList, NDList> predictor = model.newPredictor(new NoopTranslator())) {
                Checks.fails(TranslateException.class, "", () -> predictor.predict(new NDList(wrong)));
            }
        }
        System.out.println("passed");
    }
}
