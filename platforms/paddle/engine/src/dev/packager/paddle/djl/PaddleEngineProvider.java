package dev.packager.paddle.djl;

import ai.djl.engine.Engine;
import ai.djl.engine.EngineException;
import ai.djl.engine.EngineProvider;
import dev.packager.paddle.Paddle;

/** Offers the engine to DJL. */
public final class PaddleEngineProvider implements EngineProvider {
    /** DJL calls this. */
    public PaddleEngineProvider() {}

    @Override
    public String getEngineName() {
        return PaddleEngine.NAME;
    }

    @Override
    public int getEngineRank() {
        return PaddleEngine.RANK;
    }

    @Override
    public Engine getEngine() {
        try {
            Paddle.load();
        } catch (UnsatisfiedLinkError error) {
            throw new EngineException(error.getMessage(), error);
        }
        return PaddleEngine.INSTANCE;
    }
}
