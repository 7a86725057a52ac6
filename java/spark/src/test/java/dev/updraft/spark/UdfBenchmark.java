package dev.updraft.spark;

import static org.apache.spark.sql.functions.col;
import static org.apache.spark.sql.functions.udf;

import java.io.IOException;
import java.nio.file.Path;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.api.java.UDF1;
import org.apache.spark.sql.types.DataTypes;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;

/** Times a heavy and a light function, each as a Java UDF and as a kernel, on the same cluster. */
public final class UdfBenchmark {

    private UdfBenchmark() {}

    /** Iterates the logistic map. It is chaotic, so the two results agree only if every bit does. */
    static float orbit(float x, int steps) {
        for (int step = 0; step < steps; step++) {
            x = 3.9f * x * (1 - x);
        }
        return x;
    }

    static void orbits(FloatArray in, FloatArray out, int steps) {
        for (@Parallel int i = 0; i < in.getSize(); i++) {
            out.set(i, orbit(in.get(i), steps));
        }
    }

    /** Takes a folder for temporary files, and optionally the number of rounds. */
    public static void main(String[] args) throws IOException {
        int rounds = args.length > 1 ? Integer.parseInt(args[1]) : 3;
        try (SparkSession spark = Cluster.start(Path.of(args[0]), 0)) {
            compare(spark, "light", 20_000_000, 1, rounds);
            compare(spark, "heavy", 2_000_000, 1000, rounds);
        }
    }

    private static void compare(SparkSession spark, String name, int rows, int steps, int rounds) {
        Dataset<Row> data = spark.range(0, rows, 1, 2).selectExpr("float(id / " + rows + ") as x");
        UDF1<Float, Float> function = x -> orbit(x, steps);
        Dataset<Row> byUdf =
                data.withColumn("y", udf(function, DataTypes.FloatType).apply(col("x")));
        Dataset<Row> byKernel = ColumnKernel.of((FloatArray in, FloatArray out) -> orbits(in, out, steps))
                .map(data, "y", "x");
        for (int round = 1; round <= rounds; round++) {
            Run slow = Run.of(byUdf);
            Run fast = Run.of(byKernel);
            if (slow.checksum != fast.checksum) {
                throw new AssertionError("The results differ: " + slow + " and " + fast);
            }
            System.out.printf(
                    "%s, round %d: UDF %.2f s, kernel %.2f s, %.1fx%n",
                    name, round, slow.seconds, fast.seconds, slow.seconds / fast.seconds);
        }
    }

    private record Run(long checksum, double seconds) {
        static Run of(Dataset<Row> result) {
            long start = System.nanoTime();
            long checksum = result.selectExpr("sum(hash(x, y))").first().getLong(0);
            return new Run(checksum, (System.nanoTime() - start) / 1e9);
        }
    }
}
