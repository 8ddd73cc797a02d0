import static com.acme.proj.C.*;

import java.lang.foreign.Arena;

/** Projects a point, which is a union that is passed by value. */
public final class UseProj {
    private UseProj() {}

    public static void main(String[] args) {
        Arena arena = Arena.ofAuto();
        var projection = proj_create_crs_to_crs(null, "EPSG:4326", "EPSG:32632", null);
        var point = proj_trans(arena, projection, PJ_FWD, proj_coord(arena, 55, 12, 0, 0)).xy();
        System.out.println((int) point.x() + " " + (int) point.y());
    }
}
