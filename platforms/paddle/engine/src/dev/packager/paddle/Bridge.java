package dev.packager.paddle;

/** The native methods, which are in for_packager.cc. A predictor is given by its address. */
final class Bridge {
    private Bridge() {}

    /** Finds Paddle's functions in its main library, and returns its version text. */
    static native String open(String mainLibrary);

    static native long create(String program, String parameters, int oneDnn, int threads, int gpu, boolean isQuiet);

    static native long copy(long predictor);

    static native void destroy(long predictor);

    static native String[] inputNames(long predictor);

    static native String[] outputNames(long predictor);

    static native boolean usesOneDnn(long predictor);

    /** Each array has an entry for each input. An entry of {@code elements} is an array of primitives. */
    static native void run(long predictor, int[] types, int[][] shapes, long[][][] lods, Object[] elements);

    /** Returns the number of the output's type, and then its shape. */
    static native int[] describeOutput(long predictor, int index);

    /** Fills an array of the output's size, and returns the output's LoD. */
    static native long[][] readOutput(long predictor, int index, Object elements);
}
