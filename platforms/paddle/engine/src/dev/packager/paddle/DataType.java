package dev.packager.paddle;

/** The type of a tensor's elements. {@code BOOL} and {@code FLOAT64} need Paddle 2.6 or later. */
public enum DataType {
    // In the order of Paddle's own numbers.
    FLOAT32(4),
    INT64(8),
    INT32(4),
    UINT8(1),
    INT8(1),
    FLOAT16(2),
    BOOL(1),
    FLOAT64(8);

    private final int size;

    DataType(int size) {
        this.size = size;
    }

    /** Returns the size of one element, in bytes. */
    public int size() {
        return size;
    }
}
