import com.sun.jna.Function;
import com.sun.jna.NativeLibrary;
import com.sun.jna.Pointer;
import com.sun.jna.ptr.LongByReference;
import com.sun.jna.ptr.PointerByReference;
import java.awt.image.BufferedImage;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.Locale;

/** Does real work with whole packages, through JNA. Each argument names one of the methods below. */
public final class Work {
    private static NativeLibrary library;

    private Work() {}

    public static void main(String[] tasks) throws Exception {
        for (String task : tasks.length == 0 ? new String[] {"libarchive"} : tasks) {
            System.out.println(task + ": " + Work.class.getDeclaredMethod(task).invoke(null));
        }
    }

    private static Class<?> loader(String product) throws Exception {
        return Class.forName("com.acme." + product + ".NativeLoader");
    }

    private static void open(String product, String name) throws Exception {
        loader(product).getMethod("load").invoke(null);
        library = NativeLibrary.getInstance(name);
    }

    private static Function function(String name) {
        return library.getFunction(name);
    }

    private static Pointer make(String name, Object... arguments) {
        return function(name).invokePointer(arguments);
    }

    private static void call(String name, Object... arguments) {
        int status = function(name).invokeInt(arguments);
        if (status != 0) {
            throw new IllegalStateException(name + " returned " + status);
        }
    }

    static String proj() throws Exception {
        open("proj", "proj");
        Pointer transformation = make("proj_create_crs_to_crs", null, "EPSG:4326", "EPSG:32632", null);
        double[] point = {55, 12, 0, 0};
        call("proj_trans_array", transformation, 1, 1L, point);
        return String.format(Locale.ROOT, "%.2f, %.2f", point[0], point[1]);
    }

    /** Tells whether the OpenSSL of PROJ's curl finds its certificates. */
    static String certificates() throws Exception {
        open("proj", "crypto");
        String file = function("X509_get_default_cert_file").invokeString(new Object[0], false);
        int loaded = function("X509_STORE_load_file").invokeInt(new Object[] {make("X509_STORE_new"), file});
        return loaded == 1 && file.contains("proj") ? "found" : file;
    }

    static String libarchive() throws Exception {
        open("libarchive", "archive");
        byte[] text = "there and back".getBytes(StandardCharsets.UTF_8);
        Pointer writer = make("archive_write_new");
        call("archive_write_add_filter_zstd", writer);
        call("archive_write_set_format_pax_restricted", writer);
        com.sun.jna.Memory packed = new com.sun.jna.Memory(1 << 16);
        LongByReference size = new LongByReference();
        call("archive_write_open_memory", writer, packed, packed.size(), size);
        Pointer entry = make("archive_entry_new");
        function("archive_entry_set_pathname").invoke(new Object[] {entry, "note.txt"});
        function("archive_entry_set_size").invoke(new Object[] {entry, (long) text.length});
        function("archive_entry_set_filetype").invoke(new Object[] {entry, 0100000});
        call("archive_write_header", writer, entry);
        function("archive_write_data").invoke(new Object[] {writer, text, (long) text.length});
        call("archive_write_free", writer);

        Pointer reader = make("archive_read_new");
        call("archive_read_support_filter_zstd", reader);
        call("archive_read_support_format_tar", reader);
        call("archive_read_open_memory", reader, packed, size.getValue());
        call("archive_read_next_header", reader, new PointerByReference());
        byte[] read = new byte[text.length];
        function("archive_read_data").invoke(new Object[] {reader, read, (long) read.length});
        if (!Arrays.equals(read, text) || packed.getInt(0) != 0xFD2FB528) { // zstd's magic number
            throw new IllegalStateException("the round trip failed");
        }
        return new String(read, StandardCharsets.UTF_8);
    }

    static String vips() throws Exception {
        open("libvips", "vips");
        call("vips_init", "Work");
        PointerByReference image = new PointerByReference();
        call("vips_black", image, 64, 64, "bands", 3, null);
        call("vips_image_write_to_file", image.getValue(), "black.avif", null);
        return new String(Files.readAllBytes(Paths.get("black.avif")), 4, 8, StandardCharsets.US_ASCII);
    }

    static String text() {
        BufferedImage image = new BufferedImage(60, 20, BufferedImage.TYPE_INT_RGB);
        image.createGraphics().drawString("Text", 0, 15);
        return Arrays.stream(image.getRGB(0, 0, 60, 20, null, 0, 60)).distinct().count() > 1 ? "drawn" : "blank";
    }

    private static void run(String product, String program, String arguments) throws Exception {
        Object builder = loader(product).getMethod("program", String.class, String[].class)
                .invoke(null, program, arguments.split(" "));
        if (((ProcessBuilder) builder).inheritIO().start().waitFor() != 0) {
            throw new IllegalStateException(program + " failed");
        }
    }

    static String ffmpeg() throws Exception {
        run("ffmpeg", "ffmpeg", "-v error -y -f lavfi -i testsrc=size=64x48:rate=10:duration=1 -c:v libx264 clip.mp4");
        run("ffmpeg", "ffmpeg", "-v error -y -i clip.mp4 -f rawvideo -pix_fmt gray frames");
        return Files.size(Paths.get("frames")) / (64 * 48) + " frames";
    }

    static String bsdtar() throws Exception {
        Path note = Files.write(Paths.get("note.txt"), "there and back".getBytes(StandardCharsets.UTF_8));
        run("libarchive", "bsdtar", "--zstd -cf note.tar.zst note.txt");
        Files.delete(note);
        run("libarchive", "bsdtar", "-xf note.tar.zst");
        return new String(Files.readAllBytes(note), StandardCharsets.UTF_8);
    }

    static String libmagic() throws Exception {
        open("libmagic", "magic");
        Pointer cookie = make("magic_open", 0x10); // MAGIC_MIME_TYPE
        call("magic_load", cookie, null);
        byte[] data = "%PDF-1.4\n".getBytes(StandardCharsets.US_ASCII);
        return function("magic_buffer").invokeString(new Object[] {cookie, data, (long) data.length}, false);
    }

    static String hdf5() throws Exception {
        open("hdf5", "hdf5_hl");
        Function write = function("H5LTmake_dataset_int");
        Function read = function("H5LTread_dataset_int");
        open("hdf5", "hdf5");
        long file = function("H5Fcreate").invokeLong(new Object[] {"numbers.h5", 2, 0L, 0L});
        int[] numbers = new int[3];
        write.invoke(new Object[] {file, "numbers", 1, new long[] {3}, new int[] {2, 3, 5}});
        read.invoke(new Object[] {file, "numbers", numbers});
        call("H5Fclose", file);
        return Arrays.toString(numbers);
    }

    static String graphviz() throws Exception {
        open("graphviz", "cgraph");
        Pointer graph = make("agmemread", "digraph { a -> b }");
        open("graphviz", "gvc");
        Pointer context = make("gvContext");
        call("gvLayout", context, graph, "dot");
        call("gvRenderFilename", context, graph, "png", "graph.png");
        return new String(Files.readAllBytes(Paths.get("graph.png")), 1, 3, StandardCharsets.US_ASCII);
    }

    static String gdal() throws Exception {
        open("libgdal_core", "gdal");
        function("GDALAllRegister").invoke(new Object[0]);
        Pointer system = make("OSRNewSpatialReference", "");
        call("OSRImportFromEPSG", system, 32632);
        Pointer raster = make("GDALCreate", make("GDALGetDriverByName", "GTiff"), "map.tif", 8, 8, 1, 1, null);
        call("GDALSetSpatialRef", raster, system);
        call("GDALClose", raster);
        Pointer stored = make("GDALGetSpatialRef", make("GDALOpen", "map.tif", 0));
        return function("OSRGetName").invokeString(new Object[] {stored}, false);
    }

    static String imagemagick() throws Exception {
        run("imagemagick", "magick", "-size 80x20 -pointsize 14 label:Text label.webp");
        return new String(Files.readAllBytes(Paths.get("label.webp")), 8, 4, StandardCharsets.US_ASCII);
    }

    static String llama() throws Exception {
        open("llama", "llama");
        open("llama", "mkl_rt");
        float[] product = new float[4];
        float[] left = {1, 2, 3, 4};
        float[] right = {5, 6, 7, 8};
        function("cblas_sgemm").invoke(new Object[] {101, 111, 111, 2, 2, 2, 1f, left, 2, right, 2, 0f, product, 2});
        return Arrays.toString(product);
    }
}
