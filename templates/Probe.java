import com.sun.jna.Function;
import com.sun.jna.Library;
import com.sun.jna.Native;
import com.sun.jna.NativeLibrary;
import com.sun.jna.Platform;
import com.sun.jna.Pointer;
import com.sun.jna.Structure;
import java.io.BufferedReader;
import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.net.URLDecoder;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * Loads libraries with System.load, then calls into the entry through JNA.
 *
 * <p>It reads one command a line, each word URL-encoded, up to an empty line. It answers in lines
 * that start with "@probe", and halts when its input closes, so it cannot outlive its parent.
 */
public final class Probe {
    private static final int BUFFER = 1 << 16;
    private static final int RTLD_LAZY = 1;

    private final PrintStream out = new PrintStream(new FileOutputStream(FileDescriptor.out), true, "UTF-8");
    private final Map<String, Pointer> variables = new HashMap<>();
    private final Function exit = system(Platform.isWindows() ? "TerminateProcess" : "_exit");
    private final Set<String> known = mapped();
    private String entry;
    private String cppLibrary;

    /** Too large for registers, so the caller supplies its address, as for a C++ smart pointer. */
    @Structure.FieldOrder({"object", "rest"})
    public static final class Returned extends Structure implements Structure.ByValue {
        public Pointer object;
        public long[] rest = new long[7];
    }

    private Probe() throws IOException {
        // The JVM links a native method at its first call, which would need the loader's lock in quit().
        system(Platform.isWindows() ? "SetLastError" : "abs").invokeVoid(new Object[] {0});
    }

    public static void main(String[] args) throws IOException {
        // Not System.in: it asks how much input is waiting, which fails on a Unix pipe under Wine.
        BufferedReader in = new BufferedReader(new InputStreamReader(new FileInputStream(FileDescriptor.in), "UTF-8"));
        List<String[]> commands = new ArrayList<>();
        for (String line = in.readLine(); line != null && !line.isEmpty(); line = in.readLine()) {
            String[] words = line.split(" ");
            for (int i = 0; i < words.length; i++) {
                words[i] = URLDecoder.decode(words[i], "UTF-8");
            }
            commands.add(words);
        }
        Probe probe = new Probe();
        Thread lifeline = new Thread(() -> {
            try {
                in.read();
            } catch (IOException closed) {
                // The same as the end of the input.
            }
            probe.quit(3);
        });
        lifeline.setDaemon(true);
        lifeline.start();
        probe.say("started", System.getProperty("java.home"));
        try {
            for (String[] command : commands) {
                probe.run(command);
            }
        } catch (LinkageError | RuntimeException error) {
            probe.say("failed", error.toString());
        }
        probe.quit(0);
    }

    /** Not Runtime.halt, which waits for the loader's lock, and a hung library holds that. */
    private void quit(int status) {
        exit.invokeVoid(Platform.isWindows() ? new Object[] {new Pointer(-1), status} : new Object[] {status});
    }

    private void say(String event, String text) {
        out.print("\n@probe " + event + " " + text.replace('\n', ' ') + "\n");
    }

    private void run(String[] command) throws IOException {
        switch (command[0]) {
            case "find":
                find(command[1]);
                break;
            case "load":
                System.load(command[1]);
                say("loaded", command[1]);
                break;
            case "entry":
                entry = command[1];
                break;
            case "mapped":
                for (String path : mapped()) {
                    if (known.add(path)) {
                        say("mapped", path);
                    }
                }
                break;
            case "library":
                cppLibrary = command[1];
                break;
            case "call":
                call(command);
                break;
            case "print":
                for (float value : variables.get(command[1]).getFloatArray(0, Integer.parseInt(command[2]))) {
                    say("value", Float.toString(value));
                }
                break;
            default:
                throw new IllegalArgumentException(command[0]);
        }
    }

    /** Asks the OS loader for exactly this name, without the guesses that JNA would add. */
    private void find(String name) {
        Pointer handle = Platform.isWindows()
                ? system("LoadLibraryA").invokePointer(new Object[] {name})
                : system("dlopen").invokePointer(new Object[] {name, RTLD_LAZY});
        say(handle == null ? "lacks" : "has", name);
    }

    private static Function system(String name) {
        return (Platform.isWindows() ? NativeLibrary.getInstance("kernel32") : NativeLibrary.getProcess())
                .getFunction(name);
    }

    /** The words are: call, the symbol, "void" or "function" or "method", the result, the arguments. */
    private void call(String[] command) {
        // JNA's default would make the library global, which System.load does not.
        Map<String, ?> local = Platform.isWindows()
                ? Collections.emptyMap()
                : Collections.singletonMap(Library.OPTION_OPEN_FLAGS, RTLD_LAZY);
        Function function = NativeLibrary.getInstance(entry, local).getFunction(command[1]);
        List<Object> arguments = new ArrayList<>();
        for (int i = 4; i < command.length; i++) {
            arguments.add(argument(command[i]));
        }
        if (command[2].equals("void")) {
            function.invokeVoid(arguments.toArray());
        } else if (command[2].equals("method") && cppLibrary.equals("msvc")) {
            Pointer result = allocate(BUFFER); // MSVC passes `this` before the address of the result
            arguments.add(1, result);
            function.invokeVoid(arguments.toArray());
            variables.put(command[3], result.getPointer(0));
        } else {
            variables.put(command[3], ((Returned) function.invoke(Returned.class, arguments.toArray())).object);
        }
    }

    private Object argument(String word) {
        String[] parts = word.split(":", 2);
        if (parts.length == 1) {
            return variables.computeIfAbsent(word, name -> allocate(BUFFER));
        }
        if (parts[0].equals("int")) {
            return Integer.valueOf(parts[1]);
        }
        if (parts[0].equals("text")) {
            return string(parts[1].getBytes(StandardCharsets.UTF_8));
        }
        String[] items = parts[1].split(",");
        Pointer data = allocate(4 * items.length);
        for (int i = 0; i < items.length; i++) {
            if (parts[0].equals("floats")) {
                data.setFloat(4 * i, Float.parseFloat(items[i]));
            } else {
                data.setInt(4 * i, Integer.parseInt(items[i]));
            }
        }
        long start = Pointer.nativeValue(data);
        long end = start + 4 * items.length;
        return parts[0].equals("floats") ? data : words(start, end, end);
    }

    /** A std::string in its heap form. */
    private Pointer string(byte[] text) {
        long size = text.length;
        long capacity = size + 32 & ~15;
        Pointer block = allocate(24 + (int) capacity + 1);
        block.write(0, new long[] {size, capacity, 0}, 0, 3); // the header of a copy-on-write string
        block.write(24, text, 0, text.length);
        long data = Pointer.nativeValue(block) + 24;
        switch (cppLibrary) {
            case "libstdc++":
                return words(data, size, capacity, 0);
            case "libstdc++-cow":
                return words(data);
            case "msvc":
                return words(data, 0, size, capacity);
            default:
                return Platform.isARM() ? words(data, size, capacity | 1L << 63) : words(capacity | 1, size, data);
        }
    }

    private static Pointer words(long... values) {
        Pointer block = allocate(8 * values.length);
        block.write(0, values, 0, values.length);
        return block;
    }

    private static Pointer allocate(int size) {
        Pointer block = new Pointer(Native.malloc(size));
        block.clear(size);
        return block;
    }

    private static Set<String> mapped() throws IOException {
        Set<String> paths = new LinkedHashSet<>();
        if (Platform.isWindows()) {
            Pointer modules = allocate(BUFFER);
            int[] used = new int[1];
            system("K32EnumProcessModules").invokeInt(new Object[] {new Pointer(-1), modules, BUFFER, used});
            char[] name = new char[BUFFER / 2];
            for (int at = 0; at < used[0]; at += 8) {
                Object[] arguments = {modules.getPointer(at), name, name.length};
                paths.add(new String(name, 0, system("GetModuleFileNameW").invokeInt(arguments)));
            }
        } else if (Platform.isMac()) {
            for (int i = 0; i < system("_dyld_image_count").invokeInt(new Object[0]); i++) {
                paths.add(system("_dyld_get_image_name").invokeString(new Object[] {i}, false));
            }
        } else {
            byte[] maps = Files.readAllBytes(Paths.get("/proc/self/maps"));
            for (String line : new String(maps, StandardCharsets.UTF_8).split("\n")) {
                String[] columns = line.split(" +", 6);
                if (columns.length == 6 && columns[1].contains("x") && columns[5].startsWith("/")) {
                    paths.add(columns[5]);
                }
            }
        }
        return paths;
    }
}
