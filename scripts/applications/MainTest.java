package app;

/** Each application's test: its main method does its work, and throws if the result is wrong. */
public class MainTest {
    @org.junit.Test
    public void works() throws Exception {
        Main.main(new String[0]);
    }
}
