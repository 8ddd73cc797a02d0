package bench;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.SymbolLookup;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.MethodHandle;
import java.util.concurrent.TimeUnit;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.BenchmarkMode;
import org.openjdk.jmh.annotations.Fork;
import org.openjdk.jmh.annotations.Measurement;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.annotations.OutputTimeUnit;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.Warmup;

/** Calls one small C function in three ways. Its {@code main} makes one call, to time a start. */
@State(Scope.Thread)
@BenchmarkMode(Mode.AverageTime)
@OutputTimeUnit(TimeUnit.NANOSECONDS)
@Fork(3)
@Warmup(iterations = 2, time = 1)
@Measurement(iterations = 3, time = 1)
public class TimeCalls {
    private long value = 1;

    static final class ByHand {
        static final MethodHandle F7 = Linker.nativeLinker().downcallHandle(
                SymbolLookup.libraryLookup(b.wide.natives.NativeLoader.library("wide"), Arena.global()).find("f7").get(),
                FunctionDescriptor.of(ValueLayout.JAVA_LONG, ValueLayout.JAVA_LONG, ValueLayout.JAVA_INT));
    }

    public interface WithJna extends com.sun.jna.Library {
        WithJna IT = com.sun.jna.Native.load(b.wide.natives.NativeLoader.library("wide").toString(), WithJna.class);

        long f7(long first, int second);
    }

    @Benchmark
    public long generated() {
        return b.wide.C.f7(value, 2);
    }

    @Benchmark
    public long byHand() throws Throwable {
        return (long) ByHand.F7.invokeExact(value, 2);
    }

    @Benchmark
    public long jna() {
        return WithJna.IT.f7(value, 2);
    }

    public static void main(String[] args) throws Throwable {
        System.out.println(args[0].equals("generated") ? new TimeCalls().generated() : new TimeCalls().byHand());
    }
}
