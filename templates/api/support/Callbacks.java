package dev.packager.api;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.GroupLayout;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;

/** Lets C call Java. An exception that reached C would end the JVM, so it waits here until C has returned. */
final class Callbacks {
    /** A call of C, by its thread and by how many such calls that thread is in. */
    private record Caller(Thread thread, long depth) {}

    private static final int MOST_SUPPRESSED = 8;
    private static final Map<Caller, Throwable> WAITING = new ConcurrentHashMap<>();
    // A thread only looks for what it has left itself, so it needs no other thread's write.
    private static int waiting;

    private Callbacks() {}

    static MemorySegment stub(String name, String table, MethodType type, MethodHandles.Lookup lookup,
            Class<?> functionType, Object function, Arena arena) {
        String[] words = Link.required(name, table).split(" ");
        FunctionDescriptor descriptor = Link.descriptor(words, true);
        MethodType inC = descriptor.toMethodType();
        MethodHandle handle;
        try {
            handle = lookup.findStatic(lookup.lookupClass(), "upcall$", type.insertParameterTypes(0, functionType));
        } catch (ReflectiveOperationException impossible) {
            throw new AssertionError(impossible);
        }
        handle = handle.bindTo(Objects.requireNonNull(function));
        for (int index = 0; index < type.parameterCount(); index++) {
            String code = words[Link.FIRST_CODE + 1 + index];
            MethodHandle filter = Link.conversion(name, code, type.parameterType(index), inC.parameterType(index), false);
            handle = filter == null ? handle : MethodHandles.filterArguments(handle, index, filter);
        }
        MethodHandle result = Link.conversion(name, words[Link.FIRST_CODE], type.returnType(), inC.returnType(), true);
        MethodHandle zero = MethodHandles.zero(inC.returnType());
        if (inC.returnType() == MemorySegment.class) {
            MemoryLayout layout = descriptor.returnLayout().orElseThrow();
            result = Link.helper(Callbacks.class, "checked", MemorySegment.class, MemoryLayout.class, MemorySegment.class).bindTo(layout);
            zero = MethodHandles.constant(MemorySegment.class, layout instanceof GroupLayout ? Arena.ofAuto().allocate(layout) : MemorySegment.NULL);
        }
        handle = result == null ? handle : MethodHandles.filterReturnValue(handle, result);
        MethodHandle onFailure = MethodHandles.filterReturnValue(Link.helper(Callbacks.class, "keep", void.class, Throwable.class), zero);
        return Linker.nativeLinker().upcallStub(MethodHandles.catchException(handle, Throwable.class, onFailure), descriptor, arena);
    }

    /** The JDK reads a result after the callback has returned, where nothing can catch its exception. */
    static MemorySegment checked(MemoryLayout layout, MemorySegment result) {
        if (layout instanceof GroupLayout) {
            return Arena.ofAuto().allocate(layout).copyFrom(result.asSlice(0, layout.byteSize()));
        }
        if (!result.isNative()) {
            throw new IllegalArgumentException("A callback cannot give C memory that lies in Java's heap.");
        }
        return MemorySegment.ofAddress(result.address());
    }

    private static Caller caller() {
        String own = Callbacks.class.getPackageName().concat(".Calls");
        long depth = StackWalker.getInstance().walk(frames -> frames.filter(each -> each.getClassName().startsWith(own) && each.getMethodName().equals("call$")).count());
        return new Caller(Thread.currentThread(), depth);
    }

    static void keep(Throwable failure) {
        try {
            Caller caller = caller();
            if (caller.depth() == 0) { // a thread of C's own, or a call that this API did not make
                caller.thread().getUncaughtExceptionHandler().uncaughtException(caller.thread(), failure);
                return;
            }
            Throwable first = WAITING.putIfAbsent(caller, failure);
            if (first == null) {
                count(1);
            } else if (first != failure && first.getSuppressed().length < MOST_SUPPRESSED) {
                first.addSuppressed(failure);
            }
        } catch (Throwable another) {
            return; // the stack or the heap is full, or the handler has thrown. C must get its answer all the same
        }
    }

    private static synchronized void count(int change) {
        waiting += change;
    }

    /** Throws what a callback has thrown during the call that is now returning. */
    static void rethrow() {
        if (waiting != 0) {
            Throwable failure = WAITING.remove(caller());
            if (failure != null) {
                count(-1);
                throw Link.unchecked(failure);
            }
        }
    }
}
