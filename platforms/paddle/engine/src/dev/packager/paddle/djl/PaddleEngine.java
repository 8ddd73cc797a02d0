package dev.packager.paddle.djl;

import ai.djl.Device;
import ai.djl.Model;
import ai.djl.engine.Engine;
import ai.djl.engine.StandardCapabilities;
import ai.djl.ndarray.NDManager;
import dev.packager.paddle.Paddle;

/** Runs models only. Operations on arrays go to DJL's default engine, if the application has one that can do them. */
final class PaddleEngine extends Engine {
    static final String NAME = "PaddlePaddle";
    static final int RANK = 10; // that of DJL's own engines which only run models
    static final PaddleEngine INSTANCE = new PaddleEngine();

    private PaddleEngine() {}

    @Override
    public Engine getAlternativeEngine() {
        if (Boolean.getBoolean("ai.djl.paddlepaddle.disable_alternative")) {
            return null;
        }
        Engine usual = Engine.getInstance();
        return usual.getRank() < RANK ? usual : null;
    }

    @Override
    public String getEngineName() {
        return NAME;
    }

    @Override
    public int getRank() {
        return RANK;
    }

    @Override
    public String getVersion() {
        return Paddle.version();
    }

    @Override
    public boolean hasCapability(String capability) {
        return StandardCapabilities.CUDA.equals(capability) && Paddle.hasCuda();
    }

    @Override
    public Model newModel(String name, Device device) {
        return new PaddleModel(name, newBaseManager(device));
    }

    @Override
    public NDManager newBaseManager() {
        return newBaseManager(null);
    }

    @Override
    public NDManager newBaseManager(Device device) {
        return PaddleManager.SYSTEM.newSubManager(device);
    }
}
