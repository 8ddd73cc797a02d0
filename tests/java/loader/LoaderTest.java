package dev.packager.loader;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.lang.reflect.Method;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Arrays;

/** Unit tests of the loader's classes. The argument names the test to run. Each starts in an empty folder. */
public final class LoaderTest {
    private static final String HASH_OF_ABC = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

    private LoaderTest() {}

    public static void main(String[] arguments) throws Exception {
        Method test = LoaderTest.class.getDeclaredMethod(arguments[0]);
        test.invoke(null);
    }

    private interface Action {
        void run() throws IOException;
    }

    private static void assertEquals(Object expected, Object actual) {
        if (!expected.equals(actual)) {
            throw new AssertionError("expected " + expected + ", and got " + actual);
        }
    }

    private static void assertFails(String words, Action action) {
        try {
            action.run();
        } catch (IOException | UnsatisfiedLinkError error) {
            assertEquals(words, error.getMessage().contains(words) ? words : error.getMessage());
            return;
        }
        throw new AssertionError("nothing was thrown");
    }

    private static Bundle bundle() {
        return new Bundle("from in", "to a/1", "main a b.so", "load a b.so", "file " + HASH_OF_ABC + " 3 a b.so", "new 1");
    }

    /** Returns a folder from which the bundle can be copied. */
    private static Path original(String content) throws IOException {
        Path folder = Files.createDirectories(Paths.get("original"));
        Files.write(folder.resolve("a b.so"), content.getBytes(UTF_8));
        return folder;
    }

    static void testJavasNamesBecomePlatforms() {
        assertEquals("win", Platform.osName("Windows Server 2022"));
        assertEquals("osx", Platform.osName("Mac OS X"));
        assertEquals("x86_64", Platform.cpuName("amd64"));
        assertEquals("s390x", Platform.cpuName("s390x"));
        assertEquals("cu118-linux-x86_64", Platform.classifier("CU118"));
    }

    static void testAListingMayHaveSpacesAndUnknownKeys() {
        assertEquals(Arrays.asList("a b.so"), bundle().loads);
        assertEquals("a b.so", bundle().files.get(0).name);
        assertEquals("a/1", bundle().folder);
    }

    static void testAFileMustHaveItsSizeAndItsHash() throws IOException {
        BundleFile file = bundle().files.get(0);
        file.check(new ByteArrayInputStream("abc".getBytes(UTF_8)), null);
        assertFails("SHA-256", () -> file.check(new ByteArrayInputStream("abd".getBytes(UTF_8)), null));
        assertFails("larger", () -> file.check(new ByteArrayInputStream("abcd".getBytes(UTF_8)), null));
    }

    static void testADamagedFileIsRepairedAndOtherFilesStay() throws IOException {
        Path folder = Paths.get("cache/a/1").toAbsolutePath();
        new Installer(bundle(), folder).install(original("abc"));
        Files.write(folder.resolve("a b.so"), "xy".getBytes(UTF_8));
        Files.write(folder.resolve("mine"), new byte[0]);
        new Installer(bundle(), folder).install(original("abc"));
        assertEquals("abc", new String(Files.readAllBytes(folder.resolve("a b.so")), UTF_8));
        assertEquals(true, Files.exists(folder.resolve("mine")));
    }

    static void testAWrongFileIsNeverInstalled() {
        Path folder = Paths.get("cache/a/1").toAbsolutePath();
        assertFails("SHA-256", () -> new Installer(bundle(), folder).install(original("abd")));
        assertEquals(false, Files.exists(folder));
    }

    static void testAFolderThatOthersCanWriteToIsUsedOnlyIfItWasNamed() throws IOException {
        Path folder = Files.createDirectory(Paths.get("shared"));
        Files.setPosixFilePermissions(folder, PosixFilePermissions.fromString("rwxrwxrwx"));
        assertFails("another user", () -> new CacheRoot(folder, CacheRoot.Trust.PRIVATE).prepare());
        new CacheRoot(folder, CacheRoot.Trust.CHOSEN).prepare();
    }

    static void testThePropertyNamesTheOnlyCache() {
        System.setProperty("dev.packager.loader.cache", "mine");
        assertEquals(1, CacheRoot.candidates().size());
        assertEquals(Paths.get("mine"), CacheRoot.candidates().get(0).path);
    }

    static void testAPlatformWithNoBundleIsNamed() {
        assertFails("There is no bundle for cpu-linux-x86_64", NativeLoader::load);
    }
}
