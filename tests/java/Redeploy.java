import java.io.File;
import java.net.URL;
import java.net.URLClassLoader;

/** Runs com.example.Hello in three class loaders of one JVM, as a server does that deploys an application again. */
public class Redeploy {
    public static void main(String[] jars) throws Exception {
        URL[] path = {new File(jars[0]).toURI().toURL(), new File(jars[1]).toURI().toURL()};
        ClassLoader[] loaders = new ClassLoader[3];
        for (int i = 0; i < loaders.length; i++) {
            loaders[i] = new URLClassLoader(path, ClassLoader.getSystemClassLoader().getParent());
            loaders[i].loadClass("com.example.Hello").getMethod("main", String[].class).invoke(null, (Object) jars);
        }
    }
}
