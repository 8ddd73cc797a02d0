import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import java.io.ByteArrayOutputStream;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Collections;

/** Squares a matrix through ONNX Runtime's own Java API. */
public final class OrtSmoke {
    private static final float[][] INPUT = {{1, 2}, {3, 4}};
    private static final float[][] EXPECTED = {{7, 10}, {15, 22}};

    public static void main(String[] args) throws OrtException {
        // The bundle is loaded already, so the API must not unpack the copies in its own jar.
        System.setProperty("onnxruntime.native.onnxruntime.skip", "true");
        System.setProperty("onnxruntime.native.onnxruntime4j_jni.skip", "true");
        OrtEnvironment environment = OrtEnvironment.getEnvironment();
        environment.setTelemetry(false);
        try (OrtSession session = environment.createSession(model());
                OnnxTensor x = OnnxTensor.createTensor(environment, INPUT);
                OrtSession.Result result = session.run(Collections.singletonMap("x", x))) {
            float[][] y = (float[][]) result.get(0).getValue();
            if (!Arrays.deepEquals(y, EXPECTED)) {
                throw new AssertionError("it gave " + Arrays.deepToString(y));
            }
        }
    }

    /** y = MatMul(x, x), as a protocol buffer. The numbers are those of the fields in onnx.proto. */
    private static byte[] model() {
        byte[] floatTensor = message(2, message(1, number(1, 1))); // type { tensor_type { elem_type: FLOAT } }
        byte[] node = message(1, text(1, "x"), text(1, "x"), text(2, "y"), text(4, "MatMul"));
        byte[] input = message(11, text(1, "x"), floatTensor);
        byte[] output = message(12, text(1, "y"), floatTensor);
        byte[] irVersion = number(1, 8);
        byte[] operatorSet = message(8, number(2, 13));
        return joined(irVersion, message(7, node, text(2, "square"), input, output), operatorSet);
    }

    // Every value and length here is below 128, so each takes one byte.

    private static byte[] number(int field, int value) {
        return new byte[] {(byte) (field << 3), (byte) value};
    }

    private static byte[] text(int field, String value) {
        return message(field, value.getBytes(StandardCharsets.UTF_8));
    }

    private static byte[] message(int field, byte[]... parts) {
        int lengthDelimited = 2;
        byte[] body = joined(parts);
        return joined(new byte[] {(byte) (field << 3 | lengthDelimited), (byte) body.length}, body);
    }

    private static byte[] joined(byte[]... parts) {
        ByteArrayOutputStream all = new ByteArrayOutputStream();
        for (byte[] part : parts) {
            all.write(part, 0, part.length);
        }
        return all.toByteArray();
    }
}
