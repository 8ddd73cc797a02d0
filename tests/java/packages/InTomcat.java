import java.io.File;
import java.io.InputStream;
import java.net.URL;
import java.nio.charset.StandardCharsets;
import java.util.Scanner;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.catalina.Context;
import org.apache.catalina.startup.Tomcat;

/** Deploys the folders "old" and "new", and redeploys each ten times while the other answers. The arguments are their answers. */
public final class InTomcat {
    private static final String[] APPLICATIONS = {"old", "new"};

    private InTomcat() {}

    private static Context deploy(Tomcat tomcat, String name) {
        return tomcat.addWebapp("/" + name, new File(name).getAbsolutePath());
    }

    private static void ask(Tomcat tomcat, String name, String expected) throws Exception {
        URL url = new URL("http://127.0.0.1:" + tomcat.getConnector().getLocalPort() + "/" + name + "/version");
        try (InputStream in = url.openStream()) {
            String answer = new Scanner(in, StandardCharsets.UTF_8.name()).nextLine();
            if (!answer.equals(expected)) {
                throw new AssertionError(name + " answered " + answer);
            }
        }
    }

    public static void main(String[] expected) throws Exception {
        Tomcat tomcat = new Tomcat();
        tomcat.setAddDefaultWebXmlToWebapp(false);
        tomcat.setPort(0);
        tomcat.getConnector().setProperty("address", "127.0.0.1");
        Context[] contexts = {deploy(tomcat, "old"), deploy(tomcat, "new")};
        tomcat.start();
        int status = 1;
        try {
            for (int round = 0; round < 20; round++) {
                int redeployed = round % 2;
                int other = 1 - redeployed;
                AtomicBoolean isDone = new AtomicBoolean();
                FutureTask<Void> requests = new FutureTask<>(() -> {
                    do {
                        ask(tomcat, APPLICATIONS[other], expected[other]);
                    } while (!isDone.get());
                    return null;
                });
                new Thread(requests).start();
                tomcat.getHost().removeChild(contexts[redeployed]);
                contexts[redeployed] = deploy(tomcat, APPLICATIONS[redeployed]);
                ask(tomcat, APPLICATIONS[redeployed], expected[redeployed]);
                isDone.set(true);
                requests.get();
            }
            status = 0;
        } catch (Throwable error) {
            error.printStackTrace();
        }
        System.exit(status);
    }
}
