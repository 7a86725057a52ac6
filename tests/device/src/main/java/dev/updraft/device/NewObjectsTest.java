package dev.updraft.device;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotSame;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.EVERY_EXECUTION;

import dev.updraft.Updraft;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;

/** The objects that a task returns, or leaves in a field, are built on the host. */
final class NewObjectsTest {
    /** More than a collection has room for unless the task's arrays say so. */
    private static final int N = 9000;

    private final int[] numbers = new Random(1).ints(N, 0, 1000).toArray();

    private record Hit(int place, double score) {}

    private record Named(String name, int size) {}

    @SuppressWarnings("ArrayRecordComponent") // The arrays' identities are what is tested.
    private record Fit(short[] weights, short[] again, int[] given, String verdict, Long steps) {}

    private static final class Model {
        long[] weights = new long[N];
        int length = N;

        void step(int[] changes) {
            long[] next = new long[length];
            for (int i = 0; i < next.length; i++) {
                next[i] = 3 * weights[i % weights.length] + changes[i];
            }
            weights = next;
        }
    }

    private static void assertSameValue(Supplier<?> task) {
        assertEquals(task.get(), Updraft.call(task));
    }

    @Test
    void aRecordKeepsTheIdentitiesOfWhatItHolds() {
        Fit fit = Updraft.call(() -> {
            short[] weights = new short[numbers.length];
            for (int i = 0; i < weights.length; i++) {
                weights[i] = (short) -numbers[i];
            }
            return new Fit(weights, weights, numbers, numbers[0] >= 0 ? "good" : "bad", 1L << 40);
        });
        IntStream.range(0, N).forEach(i -> assertEquals(-numbers[i], fit.weights[i]));
        assertSame(fit.weights, fit.again);
        assertSame(numbers, fit.given);
        assertSame("good", fit.verdict);
        assertEquals(1L << 40, fit.steps);
    }

    @Test
    void aMatrixOrNull() {
        for (int rows : new int[] {40, 0}) {
            Supplier<double[][]> task = () -> {
                double[][] table = new double[rows][50];
                for (int i = 0; i < 50 * rows; i++) {
                    table[i / 50][i % 50] = numbers[i] / 8.0;
                }
                return table;
            };
            assertArrayEquals(task.get(), Updraft.call(task));
        }
        assertNull(Updraft.call(() -> numbers[0] < 0 ? new int[3][numbers.length] : null));
    }

    @Test
    void aListOfNewRecordsGoesOnGrowingOnTheHost() {
        Supplier<List<Hit>> task = () -> {
            List<Hit> hits = new ArrayList<>();
            for (int i = 0; i < numbers.length; i++) {
                if (numbers[i] > 100) {
                    hits.add(new Hit(i, numbers[i] / 2.0));
                }
            }
            return hits;
        };
        List<Hit> expected = task.get();
        List<Hit> actual = Updraft.call(task);
        expected.add(null);
        actual.add(null);
        assertEquals(expected, actual);
    }

    @Test
    void aFilteredListHoldsTheHostsOwnObjects() {
        List<Named> all =
                Arrays.stream(numbers).mapToObj(n -> new Named("n" + n, n)).toList();
        Supplier<List<Named>> task =
                () -> all.parallelStream().filter(it -> it.size > 300).toList();
        List<Named> expected = task.get();
        List<Named> actual = Updraft.call(task);
        assertEquals(expected, actual);
        assertSame(expected.getLast(), actual.getLast());
        assertThrows(UnsupportedOperationException.class, actual::clear);
    }

    @Test
    void streamsAreCollected() {
        for (int count : new int[] {N, -1}) {
            assertSameValue(() -> IntStream.range(0, count).boxed().collect(Collectors.toList()));
        }
        Supplier<Hit[]> hits = () -> IntStream.range(0, numbers.length)
                .mapToObj(i -> new Hit(i, numbers[i]))
                .toArray(Hit[]::new);
        assertArrayEquals(hits.get(), Updraft.call(hits));
        assertSameValue(() -> Arrays.stream(numbers).average());
        assertSameValue(
                () -> Arrays.stream(numbers).parallel().boxed().collect(Collectors.summingDouble(n -> n / 4.0)));
    }

    @Test
    void aFieldGetsANewArrayAtEachExecution() throws Exception {
        Model model = new Model();
        Model twin = new Model();
        TaskGraph graph = new TaskGraph("fit")
                .transferToDevice(EVERY_EXECUTION, model)
                .task("step", model::step, numbers)
                .transferToHost(EVERY_EXECUTION, model);
        try (var plan = new TornadoExecutionPlan(graph.snapshot())) {
            for (int length : new int[] {5000, 5000, N}) {
                long[] old = model.weights;
                long[] oldContents = old.clone();
                model.length = length;
                twin.length = length;
                plan.execute();
                twin.step(numbers);
                assertArrayEquals(twin.weights, model.weights);
                assertNotSame(old, model.weights);
                assertArrayEquals(oldContents, old);
            }
        }
    }

    @Test
    void aRefusalNamesTheUsersMethodAndStream() {
        Oracle.assertBailsOut(
                "it runs a stream, which needs the JVM's threads and locks",
                () -> numbers[0] = Arrays.stream(numbers)
                        .boxed()
                        .collect(Collectors.toConcurrentMap(n -> n, n -> n, Integer::sum))
                        .size());
        Runnable lambda = () -> Updraft.call(() -> (Supplier<Integer>) () -> numbers[0]);
        String message =
                String.valueOf(assertThrows(RuntimeException.class, lambda::run).getMessage());
        assertEquals("Cannot compile NewObjectsTest", message.substring(0, message.indexOf('.')));
    }
}
