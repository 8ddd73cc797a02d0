import java.util.Arrays;
import org.libjpegturbo.turbojpeg.TJ;
import org.libjpegturbo.turbojpeg.TJCompressor;
import org.libjpegturbo.turbojpeg.TJDecompressor;

/** Writes a JPEG and reads it back, through libjpeg-turbo's classes. */
public final class UseTurboJpeg {
    public static void main(String[] args) throws Exception {
        byte[] pixels = new byte[64 * 64 * 3];
        Arrays.fill(pixels, (byte) 100);
        try (TJCompressor writer = new TJCompressor(pixels, 0, 0, 64, 0, 64, TJ.PF_RGB)) {
            writer.setSubsamp(TJ.SAMP_420);
            writer.setJPEGQuality(95);
            try (TJDecompressor reader = new TJDecompressor(writer.compress(0), writer.getCompressedSize())) {
                if (!Arrays.equals(pixels, reader.decompress(64, 0, 64, TJ.PF_RGB, 0))) {
                    throw new AssertionError("the picture has changed");
                }
            }
        }
    }
}
