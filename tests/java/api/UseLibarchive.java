import static com.acme.libarchive.C.*;

import com.acme.libarchive.archive_entry;
import java.lang.foreign.Arena;
import java.lang.foreign.ValueLayout;

/** Writes a compressed tar, and reads it back. */
public final class UseLibarchive {
    private UseLibarchive() {}

    public static void main(String[] args) {
        try (Arena arena = Arena.ofConfined()) {
            var writer = archive_write_new();
            archive_write_add_filter_zstd(writer);
            archive_write_set_format_pax_restricted(writer);
            if (archive_write_open_filename(writer, "out.tar.zst") != ARCHIVE_OK) {
                throw new AssertionError(archive_error_string(writer).getString(0));
            }
            var entry = archive_entry_new();
            archive_entry_set_pathname(entry, "hello.txt");
            archive_entry_set_filetype(entry, AE_IFREG);
            archive_entry_set_size(entry, 6);
            archive_write_header(writer, entry);
            archive_write_data(writer, arena.allocateFrom("hello"), 6);
            archive_write_free(writer);

            var reader = archive_read_new();
            archive_read_support_filter_all(reader);
            archive_read_support_format_all(reader);
            archive_read_open_filename(reader, "out.tar.zst", 4096);
            var slot = arena.allocate(ValueLayout.ADDRESS);
            archive_read_next_header(reader, slot);
            var found = archive_entry.pointedToBy(slot);
            var content = arena.allocate(6);
            archive_read_data(reader, content, 6);
            System.out.println(archive_entry_pathname(found).getString(0) + " " + archive_entry_stat(found).st_size() + " " + content.getString(0));
        }
    }
}
