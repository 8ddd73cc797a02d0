package dev.packager.paddle.djl;

import ai.djl.BaseModel;
import ai.djl.MalformedModelException;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.types.DataType;
import dev.packager.paddle.OneDnn;
import dev.packager.paddle.Options;
import dev.packager.paddle.PaddleException;
import dev.packager.paddle.Predictor;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.Locale;
import java.util.Map;

/** A model for DJL. Its options are {@code threads} and {@code oneDnn}, or their names in DJL's former engine. */
final class PaddleModel extends BaseModel {
    PaddleModel(String name, NDManager manager) {
        super(name);
        this.manager = manager;
        dataType = DataType.FLOAT32;
    }

    @Override
    public void load(Path path, String prefix, Map<String, ?> options) throws IOException, MalformedModelException {
        if (block != null) {
            throw new IllegalStateException("The model " + modelName + " is loaded already. Make a new one.");
        }
        if (!Files.exists(path)) {
            throw new FileNotFoundException("There is no Paddle model at " + path.toAbsolutePath() + ".");
        }
        boolean isOneFile = Files.isRegularFile(path);
        setModelDir(isOneFile ? path.toAbsolutePath().getParent() : path);
        Path model = isOneFile ? path : inModelFolder(prefix == null ? modelName : prefix);
        try {
            block = new PaddleBlock(Predictor.load(model, optionsOf(options == null ? Collections.emptyMap() : options)));
        } catch (PaddleException error) {
            throw new MalformedModelException(error.getMessage(), error);
        }
        wasLoaded = true;
    }

    /** A folder may hold several models, each under its own name. */
    private Path inModelFolder(String name) {
        boolean hasThatName = name != null && Files.isRegularFile(modelDir.resolve(name + ".pdiparams"));
        return hasThatName ? modelDir.resolve(name) : modelDir;
    }

    private Options optionsOf(Map<String, ?> given) {
        Options options = new Options();
        Object threads = given.containsKey("threads") ? given.get("threads") : given.get("CMLNumThreads");
        if (threads != null) {
            options.threads(Integer.parseInt(threads.toString().trim()));
        }
        if (given.containsKey("oneDnn")) {
            options.oneDnn(OneDnn.valueOf(given.get("oneDnn").toString().trim().toUpperCase(Locale.ROOT)));
        } else if (given.containsKey("enableMKLDNN")) {
            options.oneDnn(OneDnn.ON);
        }
        if (manager.getDevice().isGpu()) {
            options.gpu(manager.getDevice().getDeviceId());
        }
        return options;
    }

    @Override
    public void close() {
        if (block instanceof PaddleBlock) {
            ((PaddleBlock) block).close();
        }
        super.close();
    }
}
