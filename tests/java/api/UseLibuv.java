import static com.acme.libuv.C.*;

import com.acme.libuv.uv_loop_t;
import com.acme.libuv.uv_timer_cb;
import com.acme.libuv.uv_timer_t;
import java.lang.foreign.Arena;

/** Runs a loop until a timer has fired three times. */
public final class UseLibuv {
    private UseLibuv() {}

    public static void main(String[] args) {
        try (Arena arena = Arena.ofConfined()) {
            var loop = uv_loop_t.allocate(arena);
            uv_loop_init(loop);
            var timer = uv_timer_t.allocate(arena);
            uv_timer_init(loop, timer);
            int[] ticks = {0};
            uv_timer_start(timer, uv_timer_cb.of(arena, fired -> {
                if (++ticks[0] == 3) {
                    uv_timer_stop(fired);
                }
            }), 1, 1);
            uv_run(loop, UV_RUN_DEFAULT);
            System.out.println(ticks[0] + " " + uv_err_name(UV_ENOENT).getString(0));
        }
    }
}
