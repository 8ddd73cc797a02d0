package dev.packager.paddle.djl;

import ai.djl.ndarray.BaseNDManager;
import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDArrayAdapter;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.types.DataType;
import ai.djl.ndarray.types.Shape;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/** An array whose elements lie on the Java heap. */
final class PaddleArray extends NDArrayAdapter {
    private byte[] bytes;

    PaddleArray(NDManager manager, NDManager alternativeManager, byte[] bytes, Shape shape, DataType type) {
        super(manager, alternativeManager, shape, type, NDManager.nextUid());
        this.bytes = bytes;
    }

    /** Returns the bytes of any engine's array. Those of this engine's are not copied. */
    static byte[] bytesOf(NDArray array) {
        if (array instanceof PaddleArray) {
            return ((PaddleArray) array).bytes;
        }
        ByteBuffer buffer = array.toByteBuffer();
        byte[] copy = new byte[buffer.remaining()];
        buffer.get(copy);
        return copy;
    }

    @Override
    public ByteBuffer toByteBuffer(boolean tryDirect) {
        return ByteBuffer.wrap(bytes).order(ByteOrder.nativeOrder());
    }

    @Override
    public void set(Buffer elements) {
        BaseNDManager.validateBuffer(elements, getDataType(), Math.toIntExact(size()));
        BaseNDManager.copyBuffer(elements, toByteBuffer());
    }

    @Override
    public void intern(NDArray replacement) {
        bytes = bytesOf(replacement);
        shape = replacement.getShape();
        dataType = replacement.getDataType();
        replacement.close();
    }

    @Override
    public void detach() {
        manager.detachInternal(getUid());
        manager = PaddleManager.SYSTEM;
    }
}
