import com.acme.ocr.NativeLoader;
import java.io.File;
import net.sourceforge.tess4j.Tesseract;
import net.sourceforge.tess4j.TesseractException;

/** Prints the text in a picture. Tesseract need not be installed. */
public final class Ocr {
    private Ocr() {}

    public static void main(String[] arguments) throws TesseractException {
        NativeLoader.load();
        Tesseract tesseract = new Tesseract();
        tesseract.setDatapath(NativeLoader.file("share/tessdata").toString());
        System.out.print(tesseract.doOCR(new File(arguments[0])));
    }
}
