package dev.packager.api;

import java.lang.foreign.MemorySegment;

/** A typed pointer: to a struct, to an opaque handle, or to a function. Java's null stands for NULL. */
public interface Pointer {
    /** Returns the memory that it points to. */
    MemorySegment segment();
}
