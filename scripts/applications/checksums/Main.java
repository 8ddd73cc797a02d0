package app;

import java.security.MessageDigest;
import java.security.Provider;
import java.util.ResourceBundle;

/** Hashes bytes with the security provider that its settings name. */
public class Main {
    public static void main(String[] args) throws Exception {
        String name = ResourceBundle.getBundle("app").getString("provider");
        Provider provider = (Provider) Class.forName(name).getConstructor().newInstance();
        if (MessageDigest.getInstance("SHA-256", provider).digest(new byte[0])[0] != (byte) 0xe3) {
            throw new AssertionError("the hash is wrong");
        }
    }
}
