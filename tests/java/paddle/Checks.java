import java.util.Arrays;
import java.util.Objects;

/** Assertions for the programs beside this one. */
final class Checks {
    interface Action {
        void run() throws Exception;
    }

    private Checks() {}

    static void equal(Object expected, Object found) {
        if (!Objects.deepEquals(expected, found)) {
            throw new AssertionError(Arrays.deepToString(new Object[] {expected, found}));
        }
    }

    static void fails(Class<?> type, String words, Action action) {
        try {
            action.run();
        } catch (Exception error) {
            if (type.isInstance(error) && String.valueOf(error.getMessage()).contains(words)) {
                return;
            }
            throw new AssertionError("expected " + type + " with \"" + words + "\"", error);
        }
        throw new AssertionError("expected " + type + " with \"" + words + "\", and nothing was thrown");
    }
}
