import static com.acme.cfitsio.C.*;

import com.acme.cfitsio.CLong;
import com.acme.cfitsio.fitsfile;
import java.lang.foreign.Arena;
import java.lang.foreign.ValueLayout;

/** Writes an image into a FITS file in memory, and reads a pixel back. */
public final class UseCfitsio {
    private UseCfitsio() {}

    public static void main(String[] args) {
        try (Arena arena = Arena.ofConfined()) {
            var status = arena.allocate(ValueLayout.JAVA_INT);
            var slot = arena.allocate(ValueLayout.ADDRESS);
            ffinit(slot, "mem://", status);
            var file = fitsfile.pointedToBy(slot);
            ffcrim(file, LONG_IMG, 1, CLong.allocate(arena, 3), status);
            ffppr(file, TINT, 1, 3, arena.allocateFrom(ValueLayout.JAVA_INT, 7, 8, 9), status);
            var pixel = arena.allocate(ValueLayout.JAVA_INT);
            ffgpv(file, TINT, 2, 1, null, pixel, null, status);
            System.out.println(status.get(ValueLayout.JAVA_INT, 0) + " " + pixel.get(ValueLayout.JAVA_INT, 0));
        }
    }
}
