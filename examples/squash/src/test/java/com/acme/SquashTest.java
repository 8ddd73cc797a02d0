package com.acme;

import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertThrows;

import org.junit.Test;

public class SquashTest {
    @Test
    public void bytesSurvive() {
        byte[] data = {1, 2, 3};
        assertArrayEquals(data, Squash.expand(Squash.compress(data), data.length));
    }

    @Test
    public void junkIsRefused() {
        assertThrows(Squash.Failure.class, () -> Squash.expand(new byte[9], 100));
    }
}
