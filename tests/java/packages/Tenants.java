import java.io.File;
import java.lang.reflect.InvocationTargetException;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Runs UseKit in several class loaders of one JVM. Each argument is a jar, a colon, and one of UseKit's tasks. */
public final class Tenants {
    private Tenants() {}

    public static void main(String[] steps) throws Exception {
        Map<String, ClassLoader> loaders = new HashMap<>();
        for (String step : steps) {
            String[] parts = step.split(":");
            if (!loaders.containsKey(parts[0])) {
                List<URL> path = new ArrayList<>();
                path.add(new File(parts[0].replaceAll("#.*", "")).toURI().toURL());
                for (String entry : System.getProperty("java.class.path").split(File.pathSeparator)) {
                    path.add(new File(entry).toURI().toURL());
                }
                loaders.put(parts[0], new URLClassLoader(path.toArray(new URL[0]), Tenants.class.getClassLoader().getParent()));
            }
            String main = parts[1].equals("foreign") ? "KitByForeign" : "UseKit";
            try {
                loaders.get(parts[0]).loadClass(main).getMethod("main", String[].class).invoke(null, (Object) new String[] {parts[1]});
            } catch (InvocationTargetException thrown) {
                thrown.printStackTrace(System.out);
            }
        }
    }
}
