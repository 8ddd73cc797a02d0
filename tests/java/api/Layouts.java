import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SegmentAllocator;
import java.lang.foreign.ValueLayout;
import java.lang.reflect.Method;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.BitSet;
import java.util.HexFormat;

/** Answers the lines of questions.txt through an API's public methods, as tests/api/oracle.py has C answer them. */
public final class Layouts {
    private Layouts() {}

    public static void main(String[] args) throws Exception {
        for (String question : Files.readAllLines(Path.of("questions.txt"))) {
            String[] names = question.split("\\.");
            Class<?> type = Class.forName(args[0] + "." + names[0]);
            Object answer = names.length == 1 ? type.getMethod("sizeof").invoke(null)
                    : names[0].equals("C") ? constant(type, names[1]) : field(type, names[1]);
            System.out.println(question + " " + answer);
        }
    }

    private static MemorySegment memoryOf(Object value) throws Exception {
        return value instanceof MemorySegment own ? own : (MemorySegment) value.getClass().getMethod("segment").invoke(value);
    }

    private static Object constant(Class<?> type, String name) throws Exception {
        Object value;
        try {
            value = type.getField(name).get(null);
        } catch (NoSuchFieldException notOnAllPlatforms) {
            value = type.getMethod(name).invoke(null);
        }
        return switch (value) {
            case null -> 0;
            case String text -> HexFormat.of().formatHex(text.getBytes(StandardCharsets.UTF_8));
            case Boolean flag -> flag ? 1 : 0;
            case Float real -> real.isNaN() ? 0 : Double.doubleToLongBits(real);
            case Double real -> real.isNaN() ? 0 : Double.doubleToLongBits(real);
            case Number number -> number;
            default -> memoryOf(value).address();
        };
    }

    /** Sets all bits of a field, and returns the first of them and their number. */
    private static String field(Class<?> type, String name) throws Exception {
        Object struct = type.getMethod("allocate", SegmentAllocator.class).invoke(null, Arena.ofAuto());
        MemorySegment whole = memoryOf(struct);
        Method getter = type.getMethod(name);
        Class<?> kind = getter.getReturnType();
        Object before = getter.invoke(struct);
        if (!kind.isPrimitive() && before != null && memoryOf(before).address() != 0) { // it is a view of the struct
            long offset = memoryOf(before).address() - whole.address();
            return 8 * offset + " " + 8 * memoryOf(before).byteSize();
        }
        whole.fill((byte) -1);
        Object allOnes = getter.invoke(struct);
        whole.fill((byte) 0);
        type.getMethod(name, kind).invoke(struct, allOnes);
        BitSet bits = BitSet.valueOf(whole.toArray(ValueLayout.JAVA_BYTE));
        return bits.nextSetBit(0) + " " + bits.cardinality();
    }
}
