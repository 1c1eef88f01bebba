import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.Future;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Kafka's own producer with its defaults, for producers.test.ts. The argument is the broker. Each input line is a run:
 * a codec, then "plain", "commit" or "abort", then for each record its topic, key and base64 value, with tabs between.
 */
public class Produce {
  public static void main(String[] args) throws Exception {
    var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = input.readLine()) != null; ) run(args[0], line.split("\t"));
  }

  static void run(String broker, String[] fields) throws Exception {
    boolean transactional = !fields[1].equals("plain");
    var settings = new Properties();
    settings.put("bootstrap.servers", broker);
    settings.put("compression.type", fields[0]);
    if (transactional) settings.put("transactional.id", fields[2]);

    try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new ByteArraySerializer())) {
      if (transactional) {
        producer.initTransactions();
        producer.beginTransaction();
      }
      List<Future<?>> sends = new ArrayList<>();
      for (int at = 2; at < fields.length; at += 3) {
        byte[] value = Base64.getDecoder().decode(fields[at + 2]);
        sends.add(producer.send(new ProducerRecord<>(fields[at], fields[at + 1], value)));
      }
      // An abort would otherwise drop the records before they reach the broker.
      for (var send : sends) send.get();
      if (fields[1].equals("commit")) producer.commitTransaction();
      if (fields[1].equals("abort")) producer.abortTransaction();
    }
  }
}
