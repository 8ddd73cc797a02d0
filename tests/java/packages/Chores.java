import com.sun.jna.Function;
import com.sun.jna.Memory;
import com.sun.jna.NativeLibrary;
import com.sun.jna.Pointer;
import com.sun.jna.ptr.LongByReference;
import com.sun.jna.ptr.PointerByReference;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.Locale;

/** Does one piece of real work with the package that its argument names. */
public final class Chores {
    private static Class<?> loader;
    private static NativeLibrary library;

    private Chores() {}

    public static void main(String[] arguments) throws Exception {
        loader = Class.forName("com.acme." + arguments[0].replace('-', '_') + ".NativeLoader");
        System.out.println("result: " + Chores.class.getDeclaredMethod(arguments[0].replace('-', '_')).invoke(null));
    }

    private static void open(String name) throws Exception {
        loader.getMethod("load").invoke(null);
        library = NativeLibrary.getInstance(name);
    }

    private static Function function(String name) {
        return library.getFunction(name);
    }

    private static Pointer make(String name, Object... arguments) {
        return function(name).invokePointer(arguments);
    }

    private static int call(String name, Object... arguments) {
        return function(name).invokeInt(arguments);
    }

    private static String run(String program, String... arguments) throws Exception {
        Object builder = loader.getMethod("program", String.class, String[].class).invoke(null, program, arguments);
        Process process = ((ProcessBuilder) builder).redirectErrorStream(true).start();
        try (java.util.Scanner output = new java.util.Scanner(process.getInputStream(), "UTF-8").useDelimiter("\\A")) {
            return output.hasNext() ? output.next().trim() : "";
        }
    }

    static double udunits2() throws Exception {
        open("udunits2");
        call("ut_set_error_message_handler", function("ut_ignore"));
        Pointer units = make("ut_read_xml", (Object) null);
        Pointer converter = make("ut_get_converter", make("ut_parse", units, "mile", 0), make("ut_parse", units, "m", 0));
        return Math.round(function("cv_convert_double").invokeDouble(new Object[] {converter, 1.0}));
    }

    static String eccodes() throws Exception {
        open("eccodes");
        byte[] name = new byte[64];
        call("codes_get_string", make("codes_grib_handle_new_from_samples", null, "GRIB2"), "gridType", name, new LongByReference(64));
        return new String(name, StandardCharsets.UTF_8).trim();
    }

    static String libsndfile() throws Exception {
        open("sndfile");
        int flacOf16Bits = 0x170002;
        Pointer file = make("sf_open", "tone.flac", 0x20, new int[] {0, 0, 8000, 1, flacOf16Bits, 0, 0, 0});
        call("sf_write_short", file, new short[] {2, 3, 5}, 3L);
        call("sf_close", file);
        short[] samples = new short[3];
        call("sf_read_short", make("sf_open", "tone.flac", 0x10, new int[8]), samples, 3L);
        return Arrays.toString(samples);
    }

    static String gsl() throws Exception {
        open("gsl");
        return String.format(Locale.ROOT, "%.4f", function("gsl_sf_bessel_J0").invokeDouble(new Object[] {5.0}));
    }

    static int libgit2() throws Exception {
        open("git2");
        call("git_libgit2_init");
        PointerByReference repository = new PointerByReference();
        call("git_repository_init", repository, Files.createTempDirectory(Paths.get("."), "git").toString(), 0);
        return call("git_repository_is_empty", repository.getValue());
    }

    static double fftw() throws Exception {
        open("fftw3");
        Memory values = new Memory(64);
        int estimate = 64;
        Pointer plan = make("fftw_plan_dft_1d", 4, values, values, -1, estimate);
        values.write(0, new double[] {1, 0, 2, 0, 3, 0, 4, 0}, 0, 8);
        call("fftw_execute", plan);
        return values.getDouble(0);
    }

    static String jq() throws Exception {
        return run("jq", "-n", "\"a1b22\" | [scan(\"[0-9]+\") | tonumber] | add");
    }

    static String lua() throws Exception {
        return run("lua", "-e", "print(('a'):rep(3))");
    }

    static String qpdf() throws Exception {
        run("qpdf", "--empty", "--encrypt", "a", "b", "256", "--", "locked.pdf");
        return run("qpdf", "--password=a", "--show-encryption", "locked.pdf").contains("AESv3") ? "AESv3" : "none";
    }

    static String sqlite() throws Exception {
        return run("sqlite3", ":memory:", "create table t(a); insert into t values (2), (3); select sum(a) from t");
    }

    static String ruby() throws Exception {
        return run("ruby", "-rjson", "-rdigest", "-e", "puts JSON.generate([Digest::MD5.hexdigest('')[0, 4]])");
    }

    static String libxslt() throws Exception {
        Files.write(Paths.get("a.xsl"), Arrays.asList("<t:transform version='1.0' xmlns:t='http://www.w3.org/1999/XSL/Transform'>"
            + "<t:output method='text'/><t:template match='/'><t:value-of select='count(//*)'/></t:template></t:transform>"));
        return run("xsltproc", "a.xsl", "a.xsl");
    }

    static int pcre2() throws Exception {
        open("pcre2-8");
        Pointer code = make("pcre2_compile_8", "(a+)(b)", 7L, 0, new int[1], new long[1], null);
        return call("pcre2_match_8", code, "xaab", 4L, 0L, 0, make("pcre2_match_data_create_8", 5, null), null);
    }

    static String libexpat() throws Exception {
        open("expat");
        Pointer parser = make("XML_ParserCreate", (Object) null);
        call("XML_Parse", parser, "<a></b>", 7, 1);
        return make("XML_ErrorString", call("XML_GetErrorCode", parser)).getString(0);
    }

    static String libpng() throws Exception {
        open("png16");
        Memory image = new Memory(128);
        image.clear();
        image.write(8, new int[] {1, 2, 2}, 0, 3); // the version, the width and the height
        call("png_image_write_to_file", image, "grey.png", 0, new byte[4], 0, null);
        return new String(Files.readAllBytes(Paths.get("grey.png")), 1, 3, StandardCharsets.UTF_8);
    }

    static int lz4_c() throws Exception {
        open("lz4");
        byte[] packed = new byte[100];
        return call("LZ4_decompress_safe", packed, new byte[999], call("LZ4_compress_default", new byte[777], packed, 777, 100), 999);
    }

    static int yaml() throws Exception {
        open("yaml");
        Memory parser = new Memory(4096);
        Memory text = new Memory(16);
        text.setString(0, "[a, b, c]");
        call("yaml_parser_initialize", parser);
        call("yaml_parser_set_input_string", parser, text, 9L);
        int scalars = 0;
        for (int[] event = new int[64]; call("yaml_parser_parse", parser, event) == 1 && event[0] != 2; ) {
            scalars += event[0] == 6 ? 1 : 0;
        }
        return scalars;
    }

    static int lcms2() throws Exception {
        open("lcms2");
        Pointer toLab = make("cmsCreateTransform", make("cmsCreate_sRGBProfile"), 0x40019, make("cmsCreateLab4Profile", (Object) null), 0x4A0018, 0, 0);
        double[] lab = new double[3];
        call("cmsDoTransform", toLab, new byte[] {-1, 0, 0}, lab, 1);
        return (int) lab[0];
    }

    static int libdeflate() throws Exception {
        open("deflate");
        byte[] packed = new byte[100];
        call("libdeflate_zlib_compress", make("libdeflate_alloc_compressor", 6), new byte[777], 777L, packed, 100L);
        java.util.zip.Inflater inflater = new java.util.zip.Inflater();
        inflater.setInput(packed);
        return inflater.inflate(new byte[999]);
    }

    static String libtiff() throws Exception {
        Files.write(Paths.get("grey.raw"), new byte[64]);
        run("raw2tiff", "-w", "8", "-l", "8", "-c", "zip", "grey.raw", "grey.tif");
        return run("tiffinfo", "grey.tif").contains("AdobeDeflate") ? "AdobeDeflate" : "none";
    }

    static String openjpeg() throws Exception {
        Files.write(Paths.get("in.pgm"), "P5\n2 2\n255\nabcd".getBytes(StandardCharsets.UTF_8));
        run("opj_compress", "-n", "1", "-i", "in.pgm", "-o", "packed.jp2");
        run("opj_decompress", "-i", "packed.jp2", "-o", "out.pgm");
        return Files.readAllLines(Paths.get("out.pgm")).get(4);
    }

    static boolean icu() throws Exception {
        return run("icuinfo").contains("U_ZERO_ERROR"); // it has opened its data
    }

    static int libiconv() throws Exception {
        open("iconv");
        Memory text = new Memory(8);
        text.setByte(0, (byte) 0xa4); // the euro sign
        PointerByReference from = new PointerByReference(text);
        PointerByReference to = new PointerByReference(text.share(4));
        call("libiconv", make("libiconv_open", "UTF-16LE", "ISO-8859-15"), from, new LongByReference(1), to, new LongByReference(4));
        return text.getShort(4);
    }

    static String xz() throws Exception {
        Files.write(Paths.get("text"), "there and back".getBytes(StandardCharsets.UTF_8));
        run("xz", "text");
        return run("xz", "-dc", "text.xz");
    }

    /** Its bindings ask for the DLL by its file's name. */
    static int libsodium() throws Exception {
        open("libsodium");
        byte[] hash = new byte[32];
        call("crypto_hash_sha256", hash, new byte[1], 0L);
        return hash[0] & 0xff;
    }
}
