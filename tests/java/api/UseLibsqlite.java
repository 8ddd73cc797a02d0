import static com.acme.libsqlite.C.*;

import com.acme.libsqlite.sqlite3;
import com.acme.libsqlite.sqlite3_create_function_xFunc;
import com.acme.libsqlite.sqlite3_stmt;
import com.acme.libsqlite.sqlite3_value;
import java.lang.foreign.Arena;
import java.lang.foreign.ValueLayout;

/** Runs a query with a parameter and a function in Java. */
public final class UseLibsqlite {
    private UseLibsqlite() {}

    public static void main(String[] args) {
        try (Arena arena = Arena.ofConfined()) {
            var slot = arena.allocate(ValueLayout.ADDRESS);
            sqlite3_open(":memory:", slot);
            var db = sqlite3.pointedToBy(slot);
            var half = sqlite3_create_function_xFunc.of(arena, (context, count, values) ->
                    sqlite3_result_double(context, sqlite3_value_double(sqlite3_value.pointedToBy(values)) / 2));
            sqlite3_create_function(db, "half", 1, SQLITE_UTF8, null, half, null, null);
            sqlite3_prepare_v2(db, "select upper(?), half(5)", -1, slot, null);
            var query = sqlite3_stmt.pointedToBy(slot);
            sqlite3_bind_text(query, 1, "hello", -1, SQLITE_TRANSIENT);
            System.out.println((sqlite3_step(query) == SQLITE_ROW) + " " + sqlite3_column_text(query, 0).getString(0) + " "
                    + sqlite3_column_double(query, 1) + " " + sqlite3_mprintf("%d %.1f %Q", 1, 2.0, "it's").getString(0));
            sqlite3_finalize(query);
            sqlite3_close(db);
        }
    }
}
