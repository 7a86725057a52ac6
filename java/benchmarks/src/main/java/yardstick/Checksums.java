package yardstick;

import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.Stream;
import uk.ac.manchester.tornado.api.exceptions.TornadoExecutionPlanException;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/**
 * Prints a checksum of the bits that each named workload gives, on ordinary data and on data full of denormals. Two
 * devices, or one with and without {@code -Dupdraft.device.without}, must print the same.
 *
 * <p>The arguments are a size, such as {@code small}, and the names.
 */
public final class Checksums {
    /** How the inputs are changed: one in {@code every} is multiplied by up to 2 to the power {@code exponent}. */
    private record Data(String name, int every, int exponent) {}

    private static final List<Data> KINDS = List.of(
            new Data("ordinary", 1, 0),
            new Data("rare-denormals", 1000, -130),
            new Data("denormal-products", 1, -64),
            new Data("denormals", 1, -126));

    private Checksums() {}

    public static void main(String[] args) throws TornadoExecutionPlanException {
        Harness harness = Main.harness();
        harness.parse(Stream.concat(Stream.of("--size"), Stream.of(args)).toArray(String[]::new));
        for (Job job : harness.jobs()) {
            Workload workload = job.factory().apply(harness.size());
            try (Runner runner = new PlanRunner(job.name(), workload, Mode.TRANSFER)) {
                for (Data data : KINDS) {
                    fill(workload, data);
                    runner.execute();
                    long sum = Stream.concat(workload.outputs.stream(), workload.reductions.stream())
                            .mapToLong(Checksums::of)
                            .sum();
                    System.out.printf("%s\t%s\t%016x%n", job.name(), data.name(), sum);
                }
            }
        }
    }

    private static void fill(Workload workload, Data data) {
        workload.fill(new Inputs(1));
        workload.poisonOutputs();
        var random = new SplittableRandom(2);
        for (Object input : workload.inputs) {
            if (input instanceof FloatArray array && data.exponent() != 0) {
                for (int i = 0; i < array.getSize(); i += data.every()) {
                    array.set(i, Math.scalb(array.get(i), data.exponent() - random.nextInt(4)));
                }
            }
        }
    }

    private static long of(Object output) {
        long sum = 0;
        if (output instanceof FloatArray floats) {
            for (int i = 0; i < floats.getSize(); i++) {
                sum = 31 * sum + Float.floatToIntBits(floats.get(i));
            }
        } else {
            for (int element : ((IntArray) output).toHeapArray()) {
                sum = 31 * sum + element;
            }
        }
        return sum;
    }
}
