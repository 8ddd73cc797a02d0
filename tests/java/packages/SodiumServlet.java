import com.sun.jna.NativeLibrary;
import jakarta.servlet.annotation.WebServlet;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;

/** Answers with the version of the libsodium that it gets by name. */
@WebServlet("/version")
public final class SodiumServlet extends HttpServlet {
    private static final long serialVersionUID = 1;

    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
        com.acme.libsodium.NativeLoader.load();
        System.loadLibrary("sodium");
        response.getWriter().println(
                NativeLibrary.getInstance("sodium").getFunction("sodium_version_string").invokeString(new Object[0], false));
    }
}
