package overheads;

import java.util.Arrays;
import java.util.Locale;
import java.util.Random;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.common.TornadoFunctions.Task1;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;
import uk.ac.manchester.tornado.api.exceptions.TornadoExecutionPlanException;

/** Times a task that sorts a heap array, with its copies, beside the JDK's sort and a task that does next to nothing. */
public final class Sorting {
    private static final int[] LENGTHS = {100, 1_000, 2_000, 3_000, 10_000, 100_000, 1_000_000, 10_000_000};
    private static final int KEYS_PER_MEASUREMENT = 30_000_000;
    private static final int FEWEST_ROUNDS = 7;

    private final Random random = new Random(1);

    /** Each round takes other keys from here, because a core learns the branches of a sort that it repeats. */
    private final int[] pool;

    private final int[] keys;

    private Sorting(int length) {
        pool = random.ints(length + (1 << 20)).toArray();
        keys = new int[length];
    }

    /** Prints the median times in microseconds. */
    public static void main(String[] args) throws TornadoExecutionPlanException {
        System.out.println("ints\tUpdraft\tparallelSort\tno sort");
        for (int length : LENGTHS) {
            new Sorting(length).report();
        }
    }

    private void report() throws TornadoExecutionPlanException {
        double idle = timeTask(array -> array[0]++);
        double jdk = time(() -> Arrays.parallelSort(keys));
        int[] expected = keys.clone();
        double updraft = timeTask(array -> Arrays.sort(array));
        if (!Arrays.equals(expected, keys)) {
            throw new AssertionError("The sort of " + keys.length + " ints is wrong");
        }
        System.out.printf(Locale.ROOT, "%d\t%.1f\t%.1f\t%.1f%n", keys.length, updraft, jdk, idle);
    }

    private double timeTask(Task1<int[]> task) throws TornadoExecutionPlanException {
        TaskGraph graph = new TaskGraph("sorting")
                .transferToDevice(DataTransferMode.EVERY_EXECUTION, keys)
                .task("task", task, keys)
                .transferToHost(DataTransferMode.EVERY_EXECUTION, keys);
        try (var plan = new TornadoExecutionPlan(graph.snapshot())) {
            return time(plan::execute);
        }
    }

    /** The last round always takes the first keys of the pool, so that results can be compared. */
    private double time(Runnable sort) {
        var micros = new double[Math.max(KEYS_PER_MEASUREMENT / Math.max(keys.length, 1_000), FEWEST_ROUNDS)];
        for (int round = micros.length - 1; round >= 0; round--) {
            System.arraycopy(pool, round == 0 ? 0 : random.nextInt(pool.length - keys.length), keys, 0, keys.length);
            long start = System.nanoTime();
            sort.run();
            micros[round] = (System.nanoTime() - start) / 1e3;
        }
        Arrays.sort(micros);
        return micros[micros.length / 2];
    }
}
