package app;

import java.nio.file.Files;
import java.util.ResourceBundle;
import org.iq80.leveldb.DB;
import org.iq80.leveldb.DBFactory;
import org.iq80.leveldb.Options;

/** Stores a value in the first LevelDB that works, of those that its settings list. */
public class Main {
    private static DB open() throws Exception {
        for (String name : ResourceBundle.getBundle("app").getString("factories").split(",")) {
            try {
                DBFactory factory = (DBFactory) Class.forName(name).getConstructor().newInstance();
                return factory.open(Files.createTempDirectory("store").toFile(), new Options());
            } catch (LinkageError absent) {
                System.err.println("Skipping " + name);
            }
        }
        throw new IllegalStateException("no LevelDB works");
    }

    public static void main(String[] args) throws Exception {
        try (DB store = open()) {
            store.put(new byte[] {1}, new byte[] {2});
            if (store.get(new byte[] {1})[0] != 2) {
                throw new AssertionError("the value was lost");
            }
        }
    }
}
