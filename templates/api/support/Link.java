package dev.packager.api;

import dev.packager.loader.NativeLoader;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SegmentAllocator;
import java.lang.foreign.SymbolLookup;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/**
 * Links functions as this platform declares them, and adapts them to the Java types that all platforms share.
 *
 * <p>A table has an entry for each platform, with | between them, or one for all. The entry - means that the platform
 * lacks the name. A function's entry is its library, its symbol if that is not its name, and a code for its result and
 * each parameter:
 *
 * <pre>
 * b s i j    signed integers of 8, 16, 32 and 64 bits. In capitals they are unsigned
 * c          an unsigned byte that is not widened, since it goes on the stack of Apple's Arm
 * Z f d p v  bool, float, double, a pointer and void
 * {d1,j2}    a struct that is passed as one double and two 64-bit integers would be
 * </pre>
 */
final class Link {
    static final String ABSENT = "-";
    static final int FIRST_CODE = 2;
    private static final String[] PLATFORMS = "@platforms@".split(" ");
    private static int platform = -1;

    private Link() {}

    /** The loader knows which bundle suits this machine, and names its folder after that. */
    private static int platform() {
        if (platform < 0) {
            String folder = NativeLoader.load().toString();
            int found = -1;
            int position = -1;
            for (int index = 0; index < PLATFORMS.length; index++) {
                int at = folder.lastIndexOf(String.join("", "-", PLATFORMS[index], "-"));
                found = at > position ? index : found;
                position = Math.max(at, position);
            }
            if (found < 0) {
                throw new UnsatisfiedLinkError("This API is for " + Arrays.toString(PLATFORMS) + ", and not for the "
                        + "libraries in " + folder + ". Take the API and the native jar of one version.");
            }
            platform = found;
        }
        return platform;
    }

    static String entry(String table) {
        return table.indexOf('|') < 0 ? table : table.split("\\|")[platform()];
    }

    static UnsupportedOperationException lacking(String name) {
        return new UnsupportedOperationException(name + " is not available on " + PLATFORMS[platform()] + ".");
    }

    static String required(String name, String table) {
        String entry = entry(table);
        if (entry.equals(ABSENT)) {
            throw lacking(name);
        }
        return entry;
    }

    static long number(String name, String table) {
        return Long.parseLong(required(name, table));
    }

    static int index(String name, String table) {
        required(name, table);
        return platform();
    }

    /** The loader keeps the library loaded, so the address outlives the arena. */
    private static MemorySegment symbol(String library, String symbol) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment found = SymbolLookup.libraryLookup(NativeLoader.library(library), arena).find(symbol).orElse(null);
            if (found == null) {
                throw new UnsatisfiedLinkError("The library " + library + " does not export " + symbol
                        + ". Take the API and the native jar of one version.");
            }
            return MemorySegment.ofAddress(found.address());
        }
    }

    static MemorySegment variable(String name, String table) {
        String[] words = required(name, table).split(" ");
        return unbounded(symbol(words[0], words[1]));
    }

    /** C may rely on an unsigned byte being widened with zeros, which Java does only for its own char. */
    static MemoryLayout layout(String code, boolean goesToC) {
        if (code.charAt(0) == '{') {
            List<MemoryLayout> members = new ArrayList<>();
            for (String run : code.substring(1, code.length() - 1).split(",")) {
                members.add(MemoryLayout.sequenceLayout(Long.parseLong(run.substring(1)), layout(run.substring(0, 1), false)));
            }
            return MemoryLayout.structLayout(members.toArray(new MemoryLayout[0]));
        }
        return switch (code.charAt(0)) {
            case 'Z' -> ValueLayout.JAVA_BOOLEAN;
            case 'B' -> goesToC ? ValueLayout.JAVA_INT : ValueLayout.JAVA_BYTE;
            case 'b', 'c' -> ValueLayout.JAVA_BYTE;
            case 's' -> ValueLayout.JAVA_SHORT;
            case 'S' -> ValueLayout.JAVA_CHAR;
            case 'i', 'I' -> ValueLayout.JAVA_INT;
            case 'j', 'J' -> ValueLayout.JAVA_LONG;
            case 'f' -> ValueLayout.JAVA_FLOAT;
            case 'd' -> ValueLayout.JAVA_DOUBLE;
            default -> ValueLayout.ADDRESS;
        };
    }

    static FunctionDescriptor descriptor(String[] words, boolean isCallback) {
        MemoryLayout[] parameters = new MemoryLayout[words.length - FIRST_CODE - 1];
        for (int index = 0; index < parameters.length; index++) {
            parameters[index] = layout(words[FIRST_CODE + 1 + index], !isCallback);
        }
        return words[FIRST_CODE].equals("v")
                ? FunctionDescriptor.ofVoid(parameters)
                : FunctionDescriptor.of(layout(words[FIRST_CODE], isCallback), parameters);
    }

    static MethodHandle helper(Class<?> owner, String name, Class<?> result, Class<?>... parameters) {
        try {
            return MethodHandles.lookup().findStatic(owner, name, MethodType.methodType(result, parameters));
        } catch (ReflectiveOperationException impossible) {
            throw new AssertionError(impossible);
        }
    }

    static boolean isSigned(char code) {
        return code != 'c' && Character.isLowerCase(code);
    }

    private static int bitsOf(char code) {
        return code == 'c' ? 8 : 8 << "bsij".indexOf(Character.toLowerCase(code));
    }

    private static int bitsOf(Class<?> type) {
        return type == byte.class ? 8 : type == short.class ? 16 : type == int.class ? 32 : 64;
    }

    /** Keeps the low bits of a value, and extends them as C would. */
    static long extended(long value, int bits, boolean isSigned) {
        int unused = Long.SIZE - bits;
        return isSigned ? value << unused >> unused : value << unused >>> unused;
    }

    /** A Java type of the same width holds an unsigned value by its bits. A wider one holds the value itself. */
    static long fitted(long value, int bits, boolean isSigned, int bitsInJava, String name) {
        long fitted = extended(value, bits, isSigned);
        if (bits < bitsInJava && fitted != value) {
            throw new ArithmeticException(name + ": " + value + " does not fit into " + bits
                    + (isSigned ? " signed" : " unsigned") + " bits, as it must on " + PLATFORMS[platform()] + ".");
        }
        return fitted;
    }

    /** Returns what converts a number between its type in Java and the one of this platform, or null. */
    static MethodHandle conversion(String name, String code, Class<?> inJava, Class<?> inC, boolean goesToC) {
        if (inJava == inC && !(code.equals("B") && goesToC)) {
            return null;
        }
        int bits = bitsOf(code.charAt(0));
        MethodHandle fitted = helper(Link.class, "fitted", long.class, long.class, int.class, boolean.class, int.class, String.class);
        fitted = MethodHandles.insertArguments(fitted, 1, bits, isSigned(code.charAt(0)), goesToC ? bitsOf(inJava) : bits, name);
        return MethodHandles.explicitCastArguments(fitted, goesToC ? MethodType.methodType(inC, inJava) : MethodType.methodType(inJava, inC));
    }

    private static MethodHandle adapted(String name, String[] words, MethodHandle handle, MethodType type) {
        int first = handle.type().parameterCount() - type.parameterCount();
        MethodHandle result = handle;
        for (int index = 0; index < type.parameterCount(); index++) {
            Class<?> inC = handle.type().parameterType(first + index);
            MethodHandle filter = conversion(name, words[FIRST_CODE + 1 + index], type.parameterType(index), inC, true);
            result = filter == null ? result : MethodHandles.filterArguments(result, first + index, filter);
        }
        MethodHandle filter = conversion(name, words[FIRST_CODE], type.returnType(), handle.type().returnType(), false);
        return filter == null ? result : MethodHandles.filterReturnValue(result, filter);
    }

    /** Before the parameters of {@code type}, the handle takes any pointer to the function, and any allocator. */
    static MethodHandle link(String name, String[] words, MethodType type, boolean keepsErrno, int firstVariadic) {
        List<Linker.Option> options = new ArrayList<>();
        if (keepsErrno) {
            options.add(Linker.Option.captureCallState("errno"));
        }
        if (firstVariadic >= 0) {
            options.add(Linker.Option.firstVariadicArg(firstVariadic));
        }
        Linker.Option[] chosen = options.toArray(new Linker.Option[0]);
        FunctionDescriptor descriptor = descriptor(words, false);
        MethodHandle handle = words[0].equals(ABSENT)
                ? Linker.nativeLinker().downcallHandle(descriptor, chosen)
                : Linker.nativeLinker().downcallHandle(symbol(words[0], words[1].equals(ABSENT) ? name : words[1]), descriptor, chosen);
        if (keepsErrno) {
            int position = handle.type().parameterCount() - type.parameterCount() - 1;
            handle = MethodHandles.collectArguments(handle, position, helper(Errno.class, "state", MemorySegment.class));
        }
        return adapted(name, words, handle, type);
    }

    /** It never throws, since a class whose initialiser has thrown cannot say why a second time. */
    static MethodHandle function(String name, String table, MethodType type, boolean keepsErrno) {
        try {
            return link(name, required(name, table).split(" "), type, keepsErrno, -1);
        } catch (RuntimeException | LinkageError failure) {
            String[] words = table.replaceAll("^(-\\|)+", "").split("[ |]");
            MethodType whole = words[FIRST_CODE].startsWith("{") ? type.insertParameterTypes(0, SegmentAllocator.class) : type;
            whole = words[0].equals(ABSENT) ? whole.insertParameterTypes(0, MemorySegment.class) : whole;
            MethodHandle again = helper(Link.class, "retry", Object.class, String.class, String.class, MethodType.class, boolean.class, Object[].class);
            return MethodHandles.insertArguments(again, 0, name, table, type, keepsErrno)
                    .asCollector(Object[].class, whole.parameterCount()).asType(whole);
        }
    }

    static Object retry(String name, String table, MethodType type, boolean keepsErrno, Object[] arguments) throws Throwable {
        return link(name, required(name, table).split(" "), type, keepsErrno, -1).invokeWithArguments(arguments);
    }

    static MemorySegment address(MemorySegment segment) {
        return segment == null ? MemorySegment.NULL : segment;
    }

    static MemorySegment address(Pointer pointer) {
        return pointer == null ? MemorySegment.NULL : pointer.segment();
    }

    static MemorySegment struct(Pointer struct) {
        return struct.segment();
    }

    /** C does not say how much lies at an address. NULL stays empty, so reading it throws. */
    static MemorySegment unbounded(MemorySegment address) {
        return address.address() == 0 ? MemorySegment.NULL : address.reinterpret(Long.MAX_VALUE);
    }

    static MemorySegment pointerIn(MemorySegment slot) {
        return slot.get(ValueLayout.ADDRESS, 0);
    }

    static MemorySegment text(Arena arena, String text) {
        if (text != null && text.indexOf(0) >= 0) {
            throw new IllegalArgumentException("C would cut this text off at its NUL character. Pass a MemorySegment.");
        }
        return text == null ? MemorySegment.NULL : arena.allocateFrom(text);
    }

    @SuppressWarnings("unchecked")
    static <T extends Throwable> RuntimeException unchecked(Throwable failure) throws T {
        throw (T) failure;
    }
}
