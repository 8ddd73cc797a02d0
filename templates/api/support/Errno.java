package dev.packager.api;

import java.lang.foreign.Arena;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;

/** C's {@code errno}, for the functions that the product file names under {@code api_errno}. */
public final class Errno {
    private static final MemoryLayout LAYOUT = Linker.Option.captureStateLayout();
    private static final long OFFSET = LAYOUT.byteOffset(MemoryLayout.PathElement.groupElement("errno"));
    // It holds no class of this API, so a thread does not keep its class loader alive.
    private static final ThreadLocal<MemorySegment> STATE = new ThreadLocal<>();

    private Errno() {}

    /** Returns what the last such function has left, of those that this thread has called. */
    public static int last() {
        return state().get(ValueLayout.JAVA_INT, OFFSET);
    }

    static MemorySegment state() {
        if (STATE.get() == null) {
            STATE.set(Arena.ofAuto().allocate(LAYOUT));
        }
        return STATE.get();
    }
}
