import java.io.BufferedReader;
import java.io.File;
import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.net.URL;
import java.net.URLClassLoader;
import java.net.URLDecoder;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.BiFunction;

/**
 * Loads libraries, through their own loaders or with System.load, and then runs a smoke test.
 * It lies on the class path with the application.
 *
 * <p>It reads one command a line, each word URL-encoded, up to an empty line. It answers in lines that start with
 * "@packager", and halts when its input closes, so it cannot outlive its parent.
 */
public final class PackagerLauncher {
    private static final int PARENT_DIED = 3;
    private static final int MOST_CAUSES = 5;
    private static final long INITIALISER_MILLIS = 20_000;

    private final PrintStream out = new PrintStream(new FileOutputStream(FileDescriptor.out), true, "UTF-8");
    private final BiFunction<String, String, List<String>> inspector = newInspector();
    /** The names of the calls that returned, and the fingerprints of the files that initialisers loaded. */
    private final Set<String> proofs = Collections.synchronizedSet(new HashSet<>());
    private final Set<String> unfitCalls = new HashSet<>();
    private Path installed; // where the bundle's loader has put it

    private PackagerLauncher() throws Exception {}

    /** It needs JNA, and has a class loader of its own so that the application can have another JNA. */
    @SuppressWarnings("unchecked")
    private static BiFunction<String, String, List<String>> newInspector() throws Exception {
        if (Boolean.getBoolean("packager.inside")) { // an image may not let JNA load, and has nothing to leak
            return (request, argument) -> {
                if (request.equals("quit")) {
                    Runtime.getRuntime().halt(Integer.parseInt(argument));
                }
                return Collections.emptyList();
            };
        }
        URL[] path = {new File("inspector").toURI().toURL(), new File("jna.jar").toURI().toURL()};
        ClassLoader loader = new URLClassLoader(path, ClassLoader.getSystemClassLoader().getParent());
        return (BiFunction<String, String, List<String>>) loader.loadClass("Inspector").getConstructor().newInstance();
    }

    public static void main(String[] args) throws Exception {
        // Not System.in: it asks how much input is waiting, which fails on a Unix pipe under Wine.
        BufferedReader in = new BufferedReader(new InputStreamReader(new FileInputStream(FileDescriptor.in), "UTF-8"));
        List<String[]> commands = readCommands(in);
        PackagerLauncher launcher = new PackagerLauncher();
        launcher.quitWhenClosed(in);
        launcher.say("started", System.getProperty("java.home"));
        try {
            for (String[] command : commands) {
                launcher.run(command);
            }
        } catch (Throwable error) {
            launcher.say("failed", describe(error));
        }
        launcher.quit(0);
    }

    private static List<String[]> readCommands(BufferedReader in) throws IOException {
        List<String[]> commands = new ArrayList<>();
        for (String line = in.readLine(); line != null && !line.isEmpty(); line = in.readLine()) {
            String[] words = line.split(" ");
            for (int i = 0; i < words.length; i++) {
                words[i] = URLDecoder.decode(words[i], "UTF-8");
            }
            commands.add(words);
        }
        return commands;
    }

    private void quitWhenClosed(BufferedReader in) {
        Thread watcher = new Thread(() -> {
            try {
                in.read();
            } catch (IOException closed) {
                // The same as the end of the input.
            }
            quit(PARENT_DIED);
        });
        watcher.setDaemon(true);
        watcher.start();
    }

    private void quit(int status) {
        inspector.apply("quit", Integer.toString(status));
    }

    private void say(String event, String text) {
        out.print("\n@packager " + event + " " + text.replaceAll("[\r\n]+", " ") + "\n");
    }

    private void run(String[] command) throws Throwable {
        switch (command[0]) {
            case "begin":
                say("begin", command[1]);
                break;
            case "property":
                System.setProperty(command[1], command[2]);
                break;
            case "find":
                say(inspector.apply("find", command[1]).isEmpty() ? "lacks" : "has", command[1]);
                break;
            case "load":
                load(command[1], Arrays.asList(command).subList(2, command.length));
                break;
            case "loader":
                installed = (Path) callLoader(command[1], command[2]);
                System.setProperty("packager.main", installed.resolve(command[3]).toString());
                break;
            case "load-installed":
                load(installed.resolve(command[1]).toString(), Collections.emptyList());
                break;
            case "call":
                call(command[1], Arrays.asList(command).subList(2, command.length));
                break;
            case "try":
                say("trying", command[1]);
                try {
                    PackagerCall.make(Arrays.asList(command).subList(2, command.length));
                    say("worked", command[1]);
                } catch (Throwable error) {
                    say("broke", describe(error));
                }
                break;
            case "initialise":
                initialise(command[1]);
                break;
            case "mapped":
                inspector.apply("newly mapped", "").forEach(path -> say("mapped", path));
                break;
            case "smoke":
                runSmokeTest(command[1]);
                break;
            default:
                throw new IllegalArgumentException(command[0]);
        }
    }

    private static Object callLoader(String className, String flavor) throws Throwable {
        System.setProperty(className.replace(".NativeLoader", ".flavor"), flavor);
        try {
            return Class.forName(className).getMethod("load").invoke(null);
        } catch (InvocationTargetException thrown) {
            throw thrown.getCause();
        }
    }

    /** Unless one of these proofs shows that the jar's own loader has done it. */
    private void load(String path, List<String> ownLoads) {
        if (Collections.disjoint(proofs, ownLoads)) {
            System.load(path);
        } else {
            say("own", path);
        }
        say("loaded", path);
    }

    private void call(String name, List<String> steps) throws Throwable {
        if (unfitCalls.contains(name)) { // then nothing has loaded what this one uses
            return;
        }
        say("calling", name);
        try {
            PackagerCall.make(steps);
            proofs.add(name);
            say("called", name);
        } catch (PackagerCall.Unfit unfit) {
            unfitCalls.add(name);
            say("unfit", unfit.getMessage());
        }
    }

    /** A healthy class may throw when it is used out of turn, and may wait for ever. */
    private void initialise(String className) throws InterruptedException {
        Set<String> before = PackagerMappings.fingerprints();
        Thread thread = new Thread(() -> {
            try {
                Class.forName(className);
                PackagerMappings.fingerprints().stream().filter(each -> !before.contains(each)).forEach(proofs::add);
            } catch (Throwable error) {
                say("threw", className + ": " + describe(error));
            }
        });
        thread.setDaemon(true);
        thread.start();
        thread.join(INITIALISER_MILLIS);
    }

    private void runSmokeTest(String className) throws Throwable {
        Method main;
        try {
            main = Class.forName(className).getMethod("main", String[].class);
        } catch (ClassNotFoundException | NoSuchMethodException absent) {
            say("absent", absent.toString());
            return;
        }
        main.setAccessible(true);
        Runtime.getRuntime().addShutdownHook(new Thread(() -> { // only System.exit gets here, and no crash does
            inspector.apply("newly mapped", "").forEach(path -> say("mapped", path));
            say("exited", className);
        }));
        try {
            main.invoke(null, (Object) new String[0]);
            say("returned", className);
        } catch (InvocationTargetException thrown) {
            if (!thrown.getCause().getClass().getSimpleName().equals("SmokeSkipped")) {
                throw thrown.getCause();
            }
            say("skipped", thrown.getCause().getMessage());
        }
    }

    /** The error and its causes, each with the nearest place outside the JDK. */
    private static String describe(Throwable error) {
        List<String> parts = new ArrayList<>();
        for (Throwable cause = error; cause != null && parts.size() < MOST_CAUSES; cause = cause.getCause()) {
            String place = "";
            for (StackTraceElement frame : cause.getStackTrace()) {
                if (!frame.getClassName().matches("(java|jdk|sun|com\\.sun)\\..*|Packager.*")) {
                    place = " at " + frame;
                    break;
                }
            }
            parts.add(cause + place);
        }
        return String.join("; caused by ", parts);
    }
}
