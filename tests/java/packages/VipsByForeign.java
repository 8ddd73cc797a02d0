import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;

import com.acme.libvips.NativeLoader;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;

/** Writes an AVIF picture through libvips's plug-in. With the argument "text", it draws text before or after that. */
public final class VipsByForeign {
    private VipsByForeign() {}

    private static void call(String name, Object... arguments) throws Throwable {
        MemorySegment function = SymbolLookup.libraryLookup(System.mapLibraryName("vips"), Arena.global()).findOrThrow(name);
        MemoryLayout[] types =
                Arrays.stream(arguments).map(each -> each instanceof Integer ? JAVA_INT : ADDRESS).toArray(MemoryLayout[]::new);
        var handle = Linker.nativeLinker().downcallHandle(function, FunctionDescriptor.of(JAVA_INT, types));
        if ((int) handle.invokeWithArguments(arguments) != 0) {
            throw new IllegalStateException(name + " failed");
        }
    }

    private static String vips() throws Throwable {
        NativeLoader.load();
        Arena arena = Arena.global();
        MemorySegment image = arena.allocate(ADDRESS);
        call("vips_init", arena.allocateFrom("VipsByForeign"));
        call("vips_black", image, 64, 64, arena.allocateFrom("bands"), 3, MemorySegment.NULL);
        call("vips_image_write_to_file", image.get(ADDRESS, 0), arena.allocateFrom("black.avif"), MemorySegment.NULL);
        return new String(Files.readAllBytes(Path.of("black.avif")), 4, 8);
    }

    public static void main(String[] tasks) throws Throwable {
        for (String task : tasks) {
            System.out.println(task + ": " + (task.equals("text") ? Work.text() : vips()));
        }
    }
}
