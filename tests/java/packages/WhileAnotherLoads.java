import java.io.File;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.concurrent.FutureTask;

/**
 * Asks for a bundle's library by name while another thread is inside a stranger's JNI_OnLoad. The stranger's class loader
 * gives no more classes from then on, like that of a web application that has been stopped.
 */
public final class WhileAnotherLoads extends URLClassLoader {
    private static final String[] TASKS = {"jni"};

    private final FutureTask<Void> asking = new FutureTask<>(() -> {
        UseKit.main(TASKS);
        return null;
    });
    private volatile boolean isStopped;

    private WhileAnotherLoads() throws Exception {
        super(new URL[] {new File("classes").toURI().toURL()}, null);
    }

    /** Its library's JNI_OnLoad asks for the class "Pause". */
    public static final class Stranger {
        static {
            System.load(new File("libstranger.so").getAbsolutePath());
        }

        private Stranger() {}
    }

    @Override
    public Class<?> loadClass(String name) throws ClassNotFoundException {
        if (name.equals("Pause")) {
            isStopped = true;
            Thread asker = new Thread(asking);
            asker.start();
            while (asker.getState() == Thread.State.RUNNABLE) { // until it is done, or waits for this load to end
                Thread.yield();
            }
        }
        if (isStopped) {
            throw new ClassNotFoundException(name);
        }
        return super.loadClass(name);
    }

    public static void main(String[] args) throws Exception {
        UseKit.main(TASKS);
        WhileAnotherLoads loader = new WhileAnotherLoads();
        Class.forName("WhileAnotherLoads$Stranger", true, loader);
        loader.asking.get();
    }
}
