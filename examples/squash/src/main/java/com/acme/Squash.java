package com.acme;

/** Compresses bytes with zstd. */
public final class Squash {
    static {
        NativeLoader.load();
    }

    private Squash() {}

    public static native byte[] compress(byte[] data);

    /** Fails if the result would be longer than {@code limit}. */
    public static native byte[] expand(byte[] compressed, int limit);

    /** Thrown by the native code. */
    public static final class Failure extends RuntimeException {
        private static final long serialVersionUID = 1;

        public Failure(String reason) {
            super(reason);
        }
    }
}
