package app;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.util.ResourceBundle;
import org.apache.avro.Schema;
import org.apache.avro.file.CodecFactory;
import org.apache.avro.file.DataFileStream;
import org.apache.avro.file.DataFileWriter;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericDatumWriter;

/** Writes and reads an Avro file, with the codec that its settings name. */
public class Main {
    public static void main(String[] args) throws Exception {
        ByteArrayOutputStream file = new ByteArrayOutputStream();
        try (DataFileWriter<Long> writer = new DataFileWriter<>(new GenericDatumWriter<>())) {
            writer.setCodec(CodecFactory.fromString(ResourceBundle.getBundle("app").getString("codec")));
            writer.create(Schema.create(Schema.Type.LONG), file).append(7L);
        }
        ByteArrayInputStream bytes = new ByteArrayInputStream(file.toByteArray());
        try (DataFileStream<Long> reader = new DataFileStream<>(bytes, new GenericDatumReader<>())) {
            if (reader.next() != 7) {
                throw new AssertionError("the record was lost");
            }
        }
    }
}
