import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.SymbolLookup;
import java.lang.foreign.ValueLayout;

/** Calls the package of tests/kit.py through each way in which java.lang.foreign finds a library. */
public final class KitByForeign {
    private KitByForeign() {}

    public static void main(String[] arguments) throws Throwable {
        com.acme.kit.NativeLoader.load();
        SymbolLookup[] lookups = {
            SymbolLookup.libraryLookup("kit", Arena.global()),
            SymbolLookup.libraryLookup(System.mapLibraryName("kit"), Arena.global()),
        };
        for (SymbolLookup lookup : lookups) {
            FunctionDescriptor type = FunctionDescriptor.of(ValueLayout.JAVA_INT);
            System.out.println(Linker.nativeLinker().downcallHandle(lookup.findOrThrow("kit_base"), type).invoke());
        }
    }
}
