package app;

import de.mkammerer.argon2.Argon2;
import de.mkammerer.argon2.Argon2Factory;
import java.util.concurrent.CompletableFuture;

/** Hashes a password in the background, through JNA. */
public class Main {
    public static void main(String[] args) throws Exception {
        boolean matches = CompletableFuture.supplyAsync(() -> {
            Argon2 argon2 = Argon2Factory.create();
            return argon2.verify(argon2.hash(2, 1024, 2, "secret".toCharArray()), "secret".toCharArray());
        }).get();
        if (!matches) {
            throw new AssertionError("the password does not match");
        }
    }
}
