import static com.acme.lib.C.*;

import com.acme.lib.*;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.function.Supplier;

/** Prints what the hard cases of tests/api/test_own_library.py give. */
public final class UseOdd {
    private UseOdd() {}

    private static void show(String title, Supplier<Object> action) {
        try {
            System.out.println(title + ": " + action.get());
        } catch (RuntimeException failure) {
            System.out.println(title + ": " + failure.getClass().getSimpleName() + ": " + failure.getMessage());
        }
    }

    public static void main(String[] args) {
        Arena arena = Arena.ofAuto();
        show("wide", () -> same(1L << 40));
        show("only", () -> on_unix());
        show("only", () -> on_unix());
        show("constant", () -> UNIX_ONLY());
        show("size", () -> LONG_SIZE + " " + SYSTEM + " " + TEXT.length() + " " + BIG + " " + HALF + " " + LIMIT);
        show("errno", () -> fail_with(7) + " " + Errno.last());
        show("variadic", () -> sum(3, 1, 2L, (short) -1) + " " + new_(1) + " " + renamed());
        show("bad argument", () -> sum(1, new Object()));
        show("variable", () -> {
            counter(41);
            return counter() + 1 + " " + greeting().getString(0);
        });
        show("throws", () -> twice(step.of(arena, value -> {
            throw new IllegalStateException("no " + same(value));
        })));
        show("afterwards", () -> twice(step.of(arena, value -> value + 1)) + " " + pick().invoke(4));
        show("heap", () -> give(giver.of(arena, () -> MemorySegment.ofArray(new byte[1]))));
        show("null", () -> open_box(null) + " " + length((String) null) + " " + length("\u00e9"));
        show("nul", () -> length("a\0b"));
        show("bits", () -> {
            var flags = com.acme.lib.flags.allocate(arena, 2).at(1);
            flags.inner(-3);
            flags.low(5);
            int sum = flags.inner() + flags.low();
            flags.low(8);
            return sum;
        });
        show("small", () -> new flags(arena.allocate(ValueLayout.JAVA_BYTE)));
    }
}
