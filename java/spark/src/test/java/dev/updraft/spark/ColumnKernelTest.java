package dev.updraft.spark;

import static org.apache.spark.sql.functions.col;
import static org.apache.spark.sql.functions.udf;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.updraft.DeviceLostException;
import dev.updraft.Updraft;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;
import org.apache.spark.SparkException;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.api.java.UDF1;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.streaming.Trigger;
import org.apache.spark.sql.types.DataTypes;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.annotations.Reduce;
import uk.ac.manchester.tornado.api.runtime.TornadoRuntimeProvider;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;
import uk.ac.manchester.tornado.api.types.arrays.LongArray;

class ColumnKernelTest {
    @TempDir
    static Path folder;

    private static SparkSession spark;
    private static int gpu;

    @BeforeAll
    static void start() throws IOException {
        gpu = TornadoRuntimeProvider.getTornadoRuntime().getBackend(0).getNumDevices() - 1;
        spark = Cluster.start(folder, gpu);
    }

    @AfterAll
    static void stop() {
        spark.stop();
    }

    static void saxpy(float a, FloatArray x, IntArray y, FloatArray out) {
        for (@Parallel int i = 0; i < out.getSize(); i++) {
            out.set(i, a * x.get(i) + y.get(i));
        }
    }

    static void sum(LongArray values, @Reduce LongArray total) {
        for (@Parallel int i = 0; i < values.getSize(); i++) {
            total.set(0, total.get(0) + values.get(i));
        }
    }

    static void reciprocal(LongArray values, LongArray out) {
        for (@Parallel int i = 0; i < values.getSize(); i++) {
            out.set(i, 1000 / values.get(i));
        }
    }

    static void copy(FloatArray values, FloatArray out) {
        for (@Parallel int i = 0; i < values.getSize(); i++) {
            out.set(i, values.get(i));
        }
    }

    static void sumUnlessNegative(LongArray values, @Reduce LongArray total) {
        if (values.get(0) < 0) {
            throw new DeviceLostException("as if the driver had said so");
        }
        sum(values, total);
    }

    /** Four partitions: ragged, empty, all null, and with scattered nulls. */
    private static Dataset<Row> awkwardRows() {
        return spark.range(0, 1000, 1, 4)
                .where("id < 250 or id >= 500")
                .selectExpr(
                        "id",
                        "concat('é', id) as label",
                        "if(id between 500 and 749 or id > 750 and id % 7 = 0, null, float(id)) as x",
                        "smallint(id % 5) as `y z`");
    }

    @Test
    void aMapKeepsRowsAndOrderAndGivesNullForNull() {
        float a = Float.parseFloat("2.5");
        ColumnKernel kernel = ColumnKernel.of((FloatArray x, IntArray y, FloatArray out) -> saxpy(a, x, y, out));
        assertEquals(
                awkwardRows().selectExpr("*", "float(2.5 * x + `y z`)").collectAsList(),
                kernel.withBatchRows(64).map(awkwardRows(), "out", "X", "y z").collectAsList());
    }

    @Test
    void aReductionSkipsNullsAndEmptyPartitions() {
        Dataset<Row> rows = awkwardRows().selectExpr("bigint(x) as v");
        ColumnKernel kernel = ColumnKernel.of(ColumnKernelTest::sum).withBatchRows(64);
        assertEquals(rows.selectExpr("sum(v)").first().getLong(0), kernel.reduce(rows, 0L, Long::sum, "v"));
        assertEquals(0, kernel.reduce(rows.limit(0), 0L, Long::sum, "v"));
    }

    @Test
    void aReductionFollowsAMap() {
        assertEquals(5 * 45, Trips.totalDistance(spark.range(10).selectExpr("float(3 * id) dx", "float(4 * id) dy")));
    }

    @Test
    void aKernelsExceptionReachesTheDriverWithItsLine() {
        Dataset<Row> failing = ColumnKernel.of(ColumnKernelTest::reciprocal).map(spark.range(-5, 5, 1, 1), "out", "id");
        Throwable onDevice =
                assertThrows(SparkException.class, failing::collectAsList).getCause();
        Throwable onJvm = assertThrows(ArithmeticException.class, () -> reciprocal(new LongArray(1), new LongArray(1)));
        assertEquals(onJvm.getClass(), onDevice.getClass());
        assertEquals(onJvm.getStackTrace()[0].getLineNumber(), onDevice.getStackTrace()[0].getLineNumber());
    }

    @Test
    void aJobSurvivesTheDeathOfAnExecutor() throws IOException {
        String marker = folder.resolve("killed").toString();
        UDF1<Long, Long> dieOnce = id -> {
            if (id == 1500 && TaskContext.get().attemptNumber() == 0) {
                Files.writeString(Path.of(marker), "launched: " + (Updraft.kernelLaunches() > 0));
                Runtime.getRuntime().halt(137);
            }
            return id;
        };
        Dataset<Row> rows = spark.range(0, 4000, 1, 4)
                .select(udf(dieOnce, DataTypes.LongType).apply(col("id")).as("v"));
        long total = ColumnKernel.of(ColumnKernelTest::sum).withBatchRows(100).reduce(rows, 0L, Long::sum, "v");
        assertEquals(3999L * 4000 / 2, total);
        assertEquals("launched: true", Files.readString(Path.of(marker)));
    }

    @Test
    void anExecutorWhoseDeviceIsLostEnds() throws Exception {
        String marker = folder.resolve("lost").toString();
        UDF1<Long, Long> loseOnce = id -> {
            if (TaskContext.get().attemptNumber() > 0) {
                return id;
            }
            Files.writeString(
                    Path.of(marker), Long.toString(ProcessHandle.current().pid()));
            return -1L;
        };
        Dataset<Row> rows = spark.range(5, 6, 1, 1)
                .select(udf(loseOnce, DataTypes.LongType).apply(col("id")).as("v"));
        assertEquals(5, ColumnKernel.of(ColumnKernelTest::sumUnlessNegative).reduce(rows, 0L, Long::sum, "v"));
        Optional<ProcessHandle> executor = ProcessHandle.of(Long.parseLong(Files.readString(Path.of(marker))));
        if (executor.isPresent()) {
            assertFalse(executor.get().onExit().get(60, TimeUnit.SECONDS).isAlive());
        }
    }

    @Test
    void anIntegerThatAFloatWouldRoundFailsTheJob() {
        ColumnKernel kernel = ColumnKernel.of(ColumnKernelTest::copy);
        assertEquals(
                1 << 24,
                kernel.map(spark.sql("select 16777216 as n"), "out", "n")
                        .first()
                        .getFloat(1));
        Exception failure = assertThrows(
                Exception.class,
                () -> kernel.map(spark.sql("select 16777217 as n"), "out", "n").first());
        assertTrue(failure.getMessage().contains("cast the column first: 16777217"), failure::getMessage);
    }

    @Test
    void aStreamCanBeMapped() throws Exception {
        Path input = Files.createDirectory(folder.resolve("stream"));
        Files.writeString(input.resolve("rows.csv"), "a,1.5\nb,\n");
        Dataset<Row> rows = spark.readStream().schema("label string, x float").csv(input.toString());
        ColumnKernel.of(ColumnKernelTest::copy)
                .map(rows, "out", "x")
                .writeStream()
                .format("memory")
                .queryName("copied")
                .trigger(Trigger.AvailableNow())
                .start()
                .awaitTermination();
        assertEquals(
                "[[a,1.5,1.5], [b,null,null]]",
                spark.table("copied").collectAsList().toString());
    }

    @Test
    void aKernelRunsOnTheDeviceThatSparkGaveItAndIsCompiledOnce() {
        ColumnKernel kernel = ColumnKernel.of(ColumnKernelTest::sum).withBatchRows(64);
        String files = folder.resolve("profile").toString();
        List<List<String>> partitions = spark.range(0, 200, 1, 2)
                .toDF()
                .javaRDD()
                .glom()
                .map(rows -> {
                    String file = files + TaskContext.getPartitionId();
                    return List.of(
                            profileOf(kernel, rows, Path.of(file + "-first")),
                            profileOf(kernel, rows, Path.of(file + "-second")));
                })
                .collect();
        for (List<String> plans : partitions) {
            // The profiler gives a kernel's build time with its first run in each plan, so equal times mean one build.
            List<String> builds = valuesOf("TOTAL_DRIVER_COMPILE_TIME", plans.getFirst());
            assertNotEquals("0", builds.getFirst());
            for (String profile : plans) {
                assertEquals(List.of("0:" + gpu, "0:" + gpu), valuesOf("DEVICE_ID", profile));
                assertEquals(builds, valuesOf("TOTAL_DRIVER_COMPILE_TIME", profile));
            }
        }
    }

    /** Sends rows through a new plan of the running task, and returns the profiler's JSON. */
    private static String profileOf(ColumnKernel kernel, List<Row> rows, Path file) throws IOException {
        System.setProperty("tornado.profiler", "true");
        System.setProperty("tornado.profiler.dump.dir", file.toString());
        Batch batch = Batch.forThisTask(kernel, 0L);
        System.clearProperty("tornado.profiler");
        Iterator<InternalRow> rest = rows.stream()
                .<InternalRow>map(row -> new GenericInternalRow(new Object[] {row.get(0)}))
                .iterator();
        while (rest.hasNext()) {
            batch.reduce(rest);
        }
        return Files.readString(file);
    }

    private static List<String> valuesOf(String key, String json) {
        return Pattern.compile('"' + key + "\": \"(.*)\"")
                .matcher(json)
                .results()
                .map(match -> match.group(1))
                .toList();
    }

    @Test
    void mistakesAreRefusedOnTheDriver() {
        ColumnKernel kernel = ColumnKernel.of(ColumnKernelTest::sum);
        assertRefused("Cast it first", () -> kernel.map(awkwardRows(), "out", "x"));
        assertRefused("is bigint", () -> ColumnKernel.of(ColumnKernelTest::copy).map(awkwardRows(), "out", "id"));
        assertRefused("takes 1 input", () -> kernel.map(awkwardRows(), "out", "id", "id"));
        assertRefused("already has", () -> kernel.map(awkwardRows(), "Label", "id"));
        assertRefused("identity 0 has the type Integer", () -> kernel.reduce(awkwardRows(), 0, Integer::sum, "id"));
        assertRefused("cannot be passed", () -> ColumnKernel.of((float[] in, Float v) -> Arrays.fill(in, v)));
    }

    private static void assertRefused(String cause, Runnable action) {
        String message =
                assertThrows(IllegalArgumentException.class, action::run).getMessage();
        assertTrue(message.contains(cause), message);
    }
}
