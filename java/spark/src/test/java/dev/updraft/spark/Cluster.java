package dev.updraft.spark;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.spark.sql.SparkSession;

/** Real Spark on loopback: a master, two workers, and an executor process for each. */
final class Cluster {
    private Cluster() {}

    /** Starts one whose workers each offer the device {@code gpu}. */
    static SparkSession start(Path folder, int gpu) throws IOException {
        Path script = Files.writeString(
                folder.resolve("gpus.sh"), "#!/bin/sh\necho '{\"name\": \"gpu\", \"addresses\": [\"" + gpu + "\"]}'\n");
        script.toFile().setExecutable(true);
        return SparkSession.builder()
                .master("local-cluster[2,1,1024]")
                .config("spark.driver.host", "127.0.0.1")
                .config("spark.ui.enabled", false)
                .config("spark.master.rest.enabled", false)
                .config("spark.log.level", "OFF")
                .config("spark.sql.warehouse.dir", folder.resolve("warehouse").toString())
                .config("spark.task.maxFailures", 2)
                .config("spark.executor.extraClassPath", System.getProperty("executor.class.path"))
                .config("spark.executor.extraJavaOptions", "-Dtornado.recover.bailout=false -XX:+UseSerialGC")
                .config("spark.worker.resource.gpu.amount", 1)
                .config("spark.worker.resource.gpu.discoveryScript", script.toString())
                .config("spark.executor.resource.gpu.amount", 1)
                .config("spark.task.resource.gpu.amount", 1)
                .config("spark.scheduler.minRegisteredResourcesRatio", 1.0)
                .config("spark.cores.max", 2)
                .getOrCreate();
    }
}
