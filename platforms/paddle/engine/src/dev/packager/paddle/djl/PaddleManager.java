package dev.packager.paddle.djl;

import ai.djl.Device;
import ai.djl.engine.Engine;
import ai.djl.ndarray.BaseNDManager;
import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.types.DataType;
import ai.djl.ndarray.types.Shape;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/** Makes arrays on the Java heap. */
class PaddleManager extends BaseNDManager {
    static final PaddleManager SYSTEM = new Root();

    private PaddleManager(NDManager parent, Device device) {
        super(parent, device);
    }

    /** The parent of all others, which is never closed. */
    private static final class Root extends PaddleManager implements SystemNDManager {
        Root() {
            super(null, null);
        }
    }

    @Override
    public ByteBuffer allocateDirect(int capacity) {
        return ByteBuffer.allocateDirect(capacity).order(ByteOrder.nativeOrder());
    }

    @Override
    public NDArray from(NDArray array) {
        if (array == null || array instanceof PaddleArray) {
            return array;
        }
        NDArray copy = create(array.toByteBuffer(), array.getShape(), array.getDataType());
        copy.setName(array.getName());
        return copy;
    }

    @Override
    public NDArray create(Shape shape, DataType type) {
        return wrap(new byte[Math.toIntExact(shape.size() * type.getNumOfBytes())], shape, type);
    }

    /** Takes the bytes as they are, with no copy. */
    NDArray wrap(byte[] bytes, Shape shape, DataType type) {
        PaddleArray array = new PaddleArray(this, alternativeManager, bytes, shape, type);
        attachInternal(array.getUid(), array);
        return array;
    }

    @Override
    public NDManager newSubManager(Device device) {
        PaddleManager child = new PaddleManager(this, device);
        attachInternal(child.uid, child);
        return child;
    }

    @Override
    public Engine getEngine() {
        return PaddleEngine.INSTANCE;
    }

    @Override
    public void close() {
        super.close();
        if (alternativeManager != null) {
            alternativeManager.close();
            alternativeManager = null;
        }
    }
}
