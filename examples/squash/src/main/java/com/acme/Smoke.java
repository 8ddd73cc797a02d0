package com.acme;

import java.util.Arrays;

/** `packager bundle` runs this on each platform. To pass, it returns; to fail, it throws. */
public final class Smoke {
    public static void main(String[] args) {
        byte[] data = new byte[1_000_000];
        for (int i = 0; i < data.length; i++) {
            data[i] = (byte) (i % 251);
        }
        byte[] compressed = Squash.compress(data);
        if (!Arrays.equals(Squash.expand(compressed, data.length), data)) {
            throw new AssertionError("the data did not survive");
        }
        System.out.println(data.length + " bytes became " + compressed.length + " on " + System.getProperty("os.name"));
    }
}
