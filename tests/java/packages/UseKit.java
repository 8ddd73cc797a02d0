import com.sun.jna.NativeLibrary;
import java.io.BufferedReader;
import java.io.File;
import java.io.InputStreamReader;
import java.net.URL;
import java.net.URLClassLoader;
import jnr.ffi.LibraryLoader;

/** Uses the package of tests/kit.py. Each argument names a method below, or with a dot, the loader to use from then on. */
public final class UseKit {
    private static Class<?> loader;

    private UseKit() {}

    public static void main(String[] tasks) throws Exception {
        for (String task : tasks.length == 0 ? new String[] {"data"} : tasks) {
            if (task.contains(".") || loader == null) {
                loader = Class.forName(task.contains(".") ? task : "com.acme.kit.NativeLoader");
                loader.getMethod("load").invoke(null);
            }
            if (!task.contains(".")) {
                System.out.println(task + ": " + UseKit.class.getDeclaredMethod(task).invoke(null));
            }
        }
    }

    private static Object call(String function, Class<?> result) {
        return NativeLibrary.getInstance("kit").getFunction(function).invoke(result, new Object[0]);
    }

    private static native int answer();

    static Object root() throws Exception {
        return loader.getMethod("load").invoke(null);
    }

    static Object data() {
        Object greeting = call("kit_greeting", String.class);
        if (greeting.equals("no data")) {
            throw new IllegalStateException("it has not found its data");
        }
        return greeting;
    }

    static Object opened() {
        return call("kit_plug_in", int.class) + " " + call("kit_late", int.class);
    }

    static Object variable() {
        return call("kit_variable", String.class);
    }

    static Object jna() {
        return call("kit_base", int.class);
    }

    static Object byPath() throws Exception {
        Object path = loader.getMethod("library", String.class).invoke(null, "kit");
        return NativeLibrary.getInstance(path.toString()).getFunction("kit_base").invokeInt(new Object[0]);
    }

    static Object jni() {
        System.loadLibrary("kit");
        return answer();
    }

    public interface Kit {
        int kit_base();
    }

    static Object jnr() {
        return LibraryLoader.create(Kit.class).load("kit").kit_base();
    }

    static Object program() throws Exception {
        Object builder = loader.getMethod("program", String.class, String[].class).invoke(null, "kit", new String[0]);
        return new BufferedReader(new InputStreamReader(((ProcessBuilder) builder).start().getInputStream(), "UTF-8")).readLine();
    }

    static Object outside() throws Exception {
        return loader.getMethod("file", String.class).invoke(null, "../");
    }

    static Object pause() throws Exception {
        System.out.println("waiting");
        return System.in.read();
    }

    /** Does the same in a second class loader, as a server does that deploys an application again. */
    static Object again() throws Exception {
        String[] entries = System.getProperty("java.class.path").split(File.pathSeparator);
        URL[] path = new URL[entries.length];
        for (int i = 0; i < path.length; i++) {
            path[i] = new File(entries[i]).toURI().toURL();
        }
        ClassLoader second = new URLClassLoader(path, ClassLoader.getSystemClassLoader().getParent());
        second.loadClass("UseKit").getMethod("main", String[].class).invoke(null, (Object) new String[] {"jni", "data"});
        return "done";
    }
}
