package dev.packager.api;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodType;
import java.util.Arrays;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/**
 * A variadic function, which is linked once for each list of types that it is given.
 *
 * <p>Every integer is passed with 64 bits. These platforms give each such argument a slot of that size, so C can read
 * it as an int, a long or a size_t.
 */
final class Variadic {
    private final String name;
    private final String table;
    private final MethodType type;
    private final boolean keepsErrno;
    private final Map<String, MethodHandle> handles = new ConcurrentHashMap<>();

    Variadic(String name, String table, MethodType type, boolean keepsErrno) {
        this.name = name;
        this.table = table;
        this.type = type;
        this.keepsErrno = keepsErrno;
    }

    private Object promoted(Object value, Arena arena) {
        return switch (value) {
            case null -> MemorySegment.NULL;
            case MemorySegment segment -> segment;
            case Pointer pointer -> pointer.segment();
            case String text -> Link.text(arena, text);
            case Boolean flag -> flag ? 1L : 0L;
            case Character character -> (long) character;
            case Float real -> real.doubleValue();
            case Double real -> real;
            case Byte number -> number.longValue();
            case Short number -> number.longValue();
            case Integer number -> number.longValue();
            case Long number -> number;
            default -> throw new IllegalArgumentException(name + " cannot pass a " + value.getClass().getName() + " to C.");
        };
    }

    private MethodHandle link(String codes) {
        MethodType whole = type;
        for (char code : codes.replace(" ", "").toCharArray()) {
            whole = whole.appendParameterTypes(code == 'j' ? long.class : code == 'd' ? double.class : MemorySegment.class);
        }
        String[] words = Link.required(name, table).concat(codes).split(" ");
        MethodHandle handle = Link.link(name, words, whole, keepsErrno, type.parameterCount());
        return handle.asSpreader(Object[].class, handle.type().parameterCount())
                .asType(MethodType.methodType(Object.class, Object[].class));
    }

    /** Java passes a lone null in place of the array. */
    Object call(Object[] fixed, Object[] more) throws Throwable {
        Object[] others = more == null ? new Object[1] : more;
        Object[] arguments = Arrays.copyOf(fixed, fixed.length + others.length);
        StringBuilder codes = new StringBuilder();
        try (Arena arena = Arena.ofConfined()) {
            for (int index = 0; index < others.length; index++) {
                Object value = promoted(others[index], arena);
                arguments[fixed.length + index] = value;
                codes.append(value instanceof Long ? " j" : value instanceof Double ? " d" : " p");
            }
            return (Object) handles.computeIfAbsent(codes.toString(), this::link).invokeExact(arguments);
        }
    }
}
