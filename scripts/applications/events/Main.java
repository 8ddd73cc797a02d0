package app;

import java.nio.charset.StandardCharsets;
import java.util.ResourceBundle;
import org.apache.kafka.common.compress.Compression;
import org.apache.kafka.common.record.MemoryRecords;
import org.apache.kafka.common.record.SimpleRecord;

/** Packs a batch of Kafka's records, with the codec that its settings name. */
public class Main {
    public static void main(String[] args) {
        Compression codec = Compression.of(ResourceBundle.getBundle("app").getString("compression")).build();
        SimpleRecord event = new SimpleRecord("sold".getBytes(StandardCharsets.UTF_8));
        if (MemoryRecords.withRecords(codec, event).records().iterator().next().valueSize() != 4) {
            throw new AssertionError("the record was lost");
        }
    }
}
