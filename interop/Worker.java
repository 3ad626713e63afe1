import java.net.URI;
import java.nio.charset.StandardCharsets;
import software.amazon.awssdk.http.Protocol;
import software.amazon.awssdk.http.nio.netty.NettyNioAsyncHttpClient;
import software.amazon.awssdk.services.cloudwatch.CloudWatchAsyncClient;
import software.amazon.awssdk.services.dynamodb.DynamoDbAsyncClient;
import software.amazon.awssdk.services.kinesis.KinesisAsyncClient;
import software.amazon.kinesis.common.ConfigsBuilder;
import software.amazon.kinesis.coordinator.Scheduler;
import software.amazon.kinesis.exceptions.InvalidStateException;
import software.amazon.kinesis.exceptions.ShutdownException;
import software.amazon.kinesis.lifecycle.events.*;
import software.amazon.kinesis.metrics.NullMetricsFactory;
import software.amazon.kinesis.processor.RecordProcessorCheckpointer;
import software.amazon.kinesis.processor.ShardRecordProcessor;
import software.amazon.kinesis.retrieval.polling.PollingConfig;

/** A KCL 3 worker on the stream "orders". It prints each payload once it is checkpointed, and ends with its input. */
public class Worker implements ShardRecordProcessor {
  public static void main(String[] args) throws Exception {
    var endpoint = URI.create(System.getenv("AWS_ENDPOINT_URL"));
    var http = NettyNioAsyncHttpClient.builder().protocol(Protocol.HTTP1_1);
    var kinesis = KinesisAsyncClient.builder().endpointOverride(endpoint).httpClientBuilder(http).build();
    var configs = new ConfigsBuilder("orders", args[0], kinesis,
        DynamoDbAsyncClient.builder().endpointOverride(URI.create(System.getenv("AWS_ENDPOINT_URL_DYNAMODB"))).build(),
        CloudWatchAsyncClient.builder().endpointOverride(endpoint).build(), "worker", Worker::new);

    var leases = configs.leaseManagementConfig().failoverTimeMillis(4000);
    // Worker metrics would ask the machine's metadata service what it runs on.
    leases.workerUtilizationAwareAssignmentConfig().disableWorkerMetrics(true);
    var scheduler = new Scheduler(configs.checkpointConfig(), configs.coordinatorConfig().parentShardPollIntervalMillis(1000),
        leases, configs.lifecycleConfig(), configs.metricsConfig().metricsFactory(new NullMetricsFactory()),
        configs.processorConfig(), configs.retrievalConfig().retrievalSpecificConfig(new PollingConfig("orders", kinesis)));
    new Thread(scheduler).start();
    System.in.read();
    Runtime.getRuntime().halt(0);
  }

  private static void checkpoint(RecordProcessorCheckpointer checkpointer) {
    try {
      checkpointer.checkpoint();
    } catch (InvalidStateException | ShutdownException e) {
      throw new IllegalStateException(e);
    }
  }

  @Override
  public void processRecords(ProcessRecordsInput input) {
    checkpoint(input.checkpointer());
    input.records().forEach(record -> System.out.println("record " + StandardCharsets.UTF_8.decode(record.data())));
  }

  @Override
  public void shardEnded(ShardEndedInput input) {
    checkpoint(input.checkpointer());
  }

  @Override
  public void initialize(InitializationInput input) {}

  @Override
  public void leaseLost(LeaseLostInput input) {}

  @Override
  public void shutdownRequested(ShutdownRequestedInput input) {}
}
