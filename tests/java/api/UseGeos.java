import static com.acme.geos.C.*;

import java.lang.foreign.Arena;
import java.lang.foreign.ValueLayout;

/** Measures the overlap of two squares. */
public final class UseGeos {
    private UseGeos() {}

    public static void main(String[] args) {
        var context = GEOS_init_r();
        var reader = GEOSWKTReader_create_r(context);
        var first = GEOSWKTReader_read_r(context, reader, "POLYGON((0 0, 4 0, 4 4, 0 4, 0 0))");
        var second = GEOSGeom_createRectangle_r(context, 1, 2, 9, 9);
        var area = Arena.ofAuto().allocate(ValueLayout.JAVA_DOUBLE);
        GEOSArea_r(context, GEOSIntersection_r(context, first, second), area);
        System.out.println(area.get(ValueLayout.JAVA_DOUBLE, 0));
    }
}
