/** Uses each of four libraries whose jar is named in this jar's manifest. */
public final class UsesWhatIsThere {
    private UsesWhatIsThere() {}

    public static void main(String[] arguments) throws Exception {
        String classPath;
        try (java.util.jar.JarFile own = new java.util.jar.JarFile("/app/app.jar")) {
            classPath = own.getManifest().getMainAttributes().getValue("Class-Path");
        }
        if (classPath.contains("zstd")) {
            com.github.luben.zstd.Zstd.compress(new byte[9]);
        }
        if (classPath.contains("jna")) {
            new com.sun.jna.Memory(8).clear();
        }
        if (classPath.contains("sqlite")) {
            org.sqlite.SQLiteJDBCLoader.initialize();
        }
        if (classPath.contains("snappy")) {
            org.xerial.snappy.Snappy.compress("text");
        }
    }
}
