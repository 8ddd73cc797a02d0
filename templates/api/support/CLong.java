package dev.packager.api;

import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SegmentAllocator;
import java.lang.foreign.ValueLayout;

/** Memory for a {@code long *}. C's {@code long} has 32 bits on Windows, and 64 elsewhere. */
public final class CLong {
    private static final long SIZE = Linker.nativeLinker().canonicalLayouts().get("long").byteSize();

    private CLong() {}

    /** Allocates one with a value, which must fit. */
    public static MemorySegment allocate(SegmentAllocator allocator, long value) {
        return SIZE == 8
                ? allocator.allocateFrom(ValueLayout.JAVA_LONG, value)
                : allocator.allocateFrom(ValueLayout.JAVA_INT, Math.toIntExact(value));
    }

    /** Reads one. */
    public static long get(MemorySegment memory) {
        return SIZE == 8 ? memory.get(ValueLayout.JAVA_LONG, 0) : memory.get(ValueLayout.JAVA_INT, 0);
    }
}
