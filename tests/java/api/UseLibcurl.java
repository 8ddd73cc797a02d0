import static com.acme.libcurl.C.*;

import com.acme.libcurl.CLong;
import com.acme.libcurl.curl_write_callback;
import java.lang.foreign.Arena;
import java.lang.foreign.ValueLayout;
import java.nio.charset.StandardCharsets;

/** Downloads its argument through a callback. */
public final class UseLibcurl {
    private UseLibcurl() {}

    public static void main(String[] args) {
        StringBuilder page = new StringBuilder();
        try (Arena arena = Arena.ofConfined()) {
            var curl = curl_easy_init();
            curl_easy_setopt(curl, CURLOPT_URL, args[0]);
            curl_easy_setopt(curl, CURLOPT_NOPROXY, "*");
            curl_easy_setopt(curl, CURLOPT_TIMEOUT, 60);
            curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, curl_write_callback.of(arena, (bytes, size, count, unused) -> {
                page.append(new String(bytes.asSlice(0, size * count).toArray(ValueLayout.JAVA_BYTE), StandardCharsets.UTF_8));
                return size * count;
            }));
            int result = curl_easy_perform(curl);
            var status = CLong.allocate(arena, 0);
            curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, status);
            curl_easy_cleanup(curl);
            System.out.println((result == CURLE_OK) + " " + CLong.get(status) + " " + page);
        }
    }
}
