package dev.packager.paddle;

import java.lang.reflect.Array;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;

/**
 * An input or an output of a model: elements in row-major order, with their shape.
 *
 * <p>It lives on the Java heap, and needs no closing. It shares the array that it is made from, and copies nothing.
 */
public final class Tensor {
    private static final long[][] NO_LOD = {};

    final int[] shape;
    final long[][] lod;
    final Object elements; // an array of the type's primitives, or of their bytes in the machine's order
    private final DataType type;

    private Tensor(DataType type, Object elements, int[] shape, long[][] lod) {
        this.type = type;
        this.elements = elements;
        this.shape = shape;
        this.lod = lod;
    }

    /** Makes a tensor of {@code FLOAT32}. */
    public static Tensor of(float[] elements, long... shape) {
        return checked(DataType.FLOAT32, elements, shape);
    }

    /** Makes a tensor of {@code FLOAT64}. */
    public static Tensor of(double[] elements, long... shape) {
        return checked(DataType.FLOAT64, elements, shape);
    }

    /** Makes a tensor of {@code INT32}. */
    public static Tensor of(int[] elements, long... shape) {
        return checked(DataType.INT32, elements, shape);
    }

    /** Makes a tensor of {@code INT64}. */
    public static Tensor of(long[] elements, long... shape) {
        return checked(DataType.INT64, elements, shape);
    }

    /** Makes a tensor of {@code BOOL}. */
    public static Tensor of(boolean[] elements, long... shape) {
        byte[] bytes = new byte[elements.length];
        for (int i = 0; i < bytes.length; i++) {
            bytes[i] = (byte) (elements[i] ? 1 : 0);
        }
        return checked(DataType.BOOL, bytes, shape);
    }

    /** Makes a tensor of any type from the bytes of its elements, in the machine's byte order. */
    public static Tensor of(DataType type, byte[] bytes, long... shape) {
        return checked(type, bytes, shape);
    }

    private static Tensor checked(DataType type, Object elements, long[] shape) {
        int[] sizes = new int[shape.length];
        for (int i = 0; i < shape.length; i++) {
            if (shape[i] < 0 || shape[i] > Integer.MAX_VALUE) {
                throw new IllegalArgumentException("The shape " + Arrays.toString(shape) + " has an impossible size.");
            }
            sizes[i] = (int) shape[i];
        }
        boolean isInBytes = elements instanceof byte[];
        int expected = lengthOf(sizes, isInBytes ? type.size() : 1);
        if (Array.getLength(elements) != expected) {
            throw new IllegalArgumentException("The shape " + Arrays.toString(shape) + " takes " + expected
                    + (isInBytes ? " bytes" : " elements") + ", and the array has " + Array.getLength(elements) + ".");
        }
        return new Tensor(type, elements, sizes, NO_LOD);
    }

    private static int lengthOf(int[] shape, int unitsPerElement) {
        long length = unitsPerElement;
        for (int size : shape) {
            length *= size;
            if (length > Integer.MAX_VALUE) {
                throw new IllegalArgumentException("The shape " + Arrays.toString(shape) + " is too large for Java.");
            }
        }
        return (int) length;
    }

    /** Copies an output of the predictor's last run. */
    static Tensor output(long predictor, int index) {
        int[] description = Bridge.describeOutput(predictor, index);
        DataType type = DataType.values()[description[0]];
        int[] shape = Arrays.copyOfRange(description, 1, description.length);
        Object elements = newArray(type, shape);
        return new Tensor(type, elements, shape, Bridge.readOutput(predictor, index, elements));
    }

    private static Object newArray(DataType type, int[] shape) {
        switch (type) {
            case FLOAT32:
                return new float[lengthOf(shape, 1)];
            case FLOAT64:
                return new double[lengthOf(shape, 1)];
            case INT32:
                return new int[lengthOf(shape, 1)];
            case INT64:
                return new long[lengthOf(shape, 1)];
            default:
                return new byte[lengthOf(shape, type.size())];
        }
    }

    /** Returns this tensor with levels of offsets that divide it into sequences, which Paddle calls its LoD. */
    public Tensor withLod(long[]... levels) {
        return new Tensor(type, elements, shape, levels.clone());
    }

    /** Returns the levels of offsets. Most tensors have none. */
    public long[][] lod() {
        return lod.clone();
    }

    /** Returns the type of the elements. */
    public DataType type() {
        return type;
    }

    /** Returns the size of each dimension. */
    public long[] shape() {
        return Arrays.stream(shape).asLongStream().toArray();
    }

    /** Returns the elements of a tensor of {@code FLOAT32}. */
    public float[] floats() {
        if (isInBytesOf(DataType.FLOAT32)) {
            float[] values = new float[lengthOf(shape, 1)];
            bytes().asFloatBuffer().get(values);
            return values;
        }
        return (float[]) elements;
    }

    /** Returns the elements of a tensor of {@code FLOAT64}. */
    public double[] doubles() {
        if (isInBytesOf(DataType.FLOAT64)) {
            double[] values = new double[lengthOf(shape, 1)];
            bytes().asDoubleBuffer().get(values);
            return values;
        }
        return (double[]) elements;
    }

    /** Returns the elements of a tensor of {@code INT32}. */
    public int[] ints() {
        if (isInBytesOf(DataType.INT32)) {
            int[] values = new int[lengthOf(shape, 1)];
            bytes().asIntBuffer().get(values);
            return values;
        }
        return (int[]) elements;
    }

    /** Returns the elements of a tensor of {@code INT64}. */
    public long[] longs() {
        if (isInBytesOf(DataType.INT64)) {
            long[] values = new long[lengthOf(shape, 1)];
            bytes().asLongBuffer().get(values);
            return values;
        }
        return (long[]) elements;
    }

    /** Returns the elements of a tensor of {@code BOOL}. */
    public boolean[] booleans() {
        requireType(DataType.BOOL);
        byte[] bytes = (byte[]) elements;
        boolean[] values = new boolean[bytes.length];
        for (int i = 0; i < values.length; i++) {
            values[i] = bytes[i] != 0;
        }
        return values;
    }

    /** Returns the bytes of the elements, of any type, in the machine's byte order. */
    public ByteBuffer bytes() {
        if (elements instanceof byte[]) {
            return ByteBuffer.wrap((byte[]) elements).order(ByteOrder.nativeOrder());
        }
        ByteBuffer bytes = ByteBuffer.allocate(lengthOf(shape, type.size())).order(ByteOrder.nativeOrder());
        if (elements instanceof float[]) {
            bytes.asFloatBuffer().put((float[]) elements);
        } else if (elements instanceof double[]) {
            bytes.asDoubleBuffer().put((double[]) elements);
        } else if (elements instanceof int[]) {
            bytes.asIntBuffer().put((int[]) elements);
        } else {
            bytes.asLongBuffer().put((long[]) elements);
        }
        return bytes;
    }

    private boolean isInBytesOf(DataType wanted) {
        requireType(wanted);
        return elements instanceof byte[];
    }

    private void requireType(DataType wanted) {
        if (type != wanted) {
            throw new IllegalStateException("This is a tensor of " + type + ", and not of " + wanted + ".");
        }
    }

    @Override
    public String toString() {
        return type + Arrays.toString(shape);
    }
}
