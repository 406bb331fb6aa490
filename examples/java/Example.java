// Produce, subscribe and query with Kafka's own client and Jedis:
//   mvn -q dependency:copy-dependencies && java -cp 'target/dependency/*' Example.java
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.net.URI;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;
import redis.clients.jedis.Jedis;

public class Example {
  public static void main(String[] args) throws Exception {
    var env = System.getenv();
    String kafka = env.getOrDefault("NORMFUSION_KAFKA", "localhost:9092");
    String namespace = env.getOrDefault("NORMFUSION_NAMESPACE", "");
    String topics = namespace.isEmpty() ? "" : namespace + ".";
    String prefix = namespace.isEmpty() ? "normfusion" : "normfusion:" + namespace;
    var json = new ObjectMapper();

    // Produce. Setting the id makes a retry count once.
    String id = UUID.randomUUID().toString();
    var event = Map.of("id", id, "speaker", "ann", "population", "Java users", "behavior", "Trying " + id, "status", "permitted");
    try (var producer = new KafkaProducer<>(Map.of("bootstrap.servers", kafka), new StringSerializer(), new StringSerializer())) {
      producer.send(new ProducerRecord<>(topics + "testimony", json.writeValueAsString(event))).get();
    }

    // Subscribe. This client reads uncommitted records unless told otherwise.
    Map<String, Object> settings = Map.of(
        "bootstrap.servers", kafka, "group.id", "example-" + id,
        "isolation.level", "read_committed", "auto.offset.reset", "earliest");
    JsonNode flip = null;
    try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
      consumer.subscribe(List.of(topics + "norm-changes"));
      while (flip == null) {
        for (var record : consumer.poll(Duration.ofSeconds(1))) {
          JsonNode each = json.readTree(record.value());
          if (each.get("cause").asText().equals(id)) flip = each;
        }
      }
    }
    System.out.println("flip: " + flip.get("status").asText() + " is " + flip.get("truth"));

    // Query. Redis has a flip's version before the flip is published.
    try (var redis = new Jedis(URI.create(env.getOrDefault("NORMFUSION_REDIS", "redis://localhost:6379")))) {
      JsonNode frame = json.readTree(redis.get(prefix + ":frame:" + flip.get("frame").asText()));
      System.out.println("believed: " + frame.get("believed").get(0).asText() + "; count: " + frame.get("count"));
    }
  }
}
