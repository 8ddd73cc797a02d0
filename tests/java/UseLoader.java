/** Calls a generated loader, and prints the name of the folder that it loaded from. */
public class UseLoader {
    public static void main(String[] args) {
        System.out.println("loaded " + com.example.NativeLoader.load().getFileName());
    }
}
