package dev.updraft.model;

import dev.updraft.Updraft;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.Function;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/** The host's data in one sequence, each piece beside what it should hold, and the random choices. */
final class World {
    /** They straddle the sizes at which transfers take other routes. */
    private static final int[] LENGTHS = {1, 7, 300, 300, 5000, 40_000};

    final List<String> history = new ArrayList<>();
    final Knobs knobs = new Knobs();
    final int length;
    final boolean hasDevice = !TornadoExecutionPlan.DEFAULT_DEVICE.equals(Updraft.jvmDevice());

    private final SplittableRandom random;
    private final boolean isOffHeap;
    private final List<Vector> vectors = new ArrayList<>();

    /** An array of the host. */
    static final class Vector {
        final Ints actual;
        int[] expected;
        private final String name;

        private Vector(String name, Ints actual) {
            this.name = name;
            this.actual = actual;
            expected = actual.toArray();
        }

        void set(int index, int value) {
            actual.set(index, value);
            expected[index] = value;
        }

        Ints model() {
            return new Ints.OnHeap(expected);
        }

        void check() {
            same(name, expected, actual.toArray());
        }

        @Override
        public String toString() {
            return name;
        }
    }

    World(long seed) {
        random = new SplittableRandom(seed);
        length = LENGTHS[below(LENGTHS.length)];
        isOffHeap = oneIn(2);
        note("arrays of " + length + (isOffHeap ? " off" : " on") + " the heap");
    }

    Vector newVector(int size) {
        int[] values = random.ints(size).toArray();
        Vector vector = new Vector(
                "v" + vectors.size(),
                isOffHeap ? new Ints.OffHeap(IntArray.fromArray(values)) : new Ints.OnHeap(values));
        vectors.add(vector);
        return vector;
    }

    int anyInt() {
        return random.nextInt();
    }

    int below(int bound) {
        return random.nextInt(bound);
    }

    boolean oneIn(int odds) {
        return below(odds) == 0;
    }

    <T> T pick(List<T> choices) {
        return choices.get(below(choices.size()));
    }

    /** The API takes an array, or an object that holds it. */
    Function<Vector, Object> pickNaming() {
        return oneIn(2) ? vector -> vector.actual : vector -> vector.actual.array();
    }

    <T> void shuffle(List<T> items) {
        Collections.shuffle(items, random);
    }

    void note(String step) {
        history.add(step);
    }

    /** Compares every array, except some whose contents are unspecified for now. */
    void checkAllBut(Collection<Vector> unspecified) {
        vectors.stream().filter(vector -> !unspecified.contains(vector)).forEach(Vector::check);
    }

    static void same(String what, int[] expected, int[] actual) {
        int at = Arrays.mismatch(expected, actual);
        if (at >= 0) {
            throw new AssertionError(
                    at == Math.min(expected.length, actual.length)
                            ? what + " has " + actual.length + " elements, not " + expected.length
                            : what + "[" + at + "] is " + actual[at] + ", not " + expected[at]);
        }
    }

    static void same(String what, long expected, long actual) {
        if (expected != actual) {
            throw new AssertionError(what + " is " + actual + ", not " + expected);
        }
    }

    /** Tells whether an action divides by zero, on this thread or on another that it waits for. */
    static boolean fails(Runnable action) {
        try {
            action.run();
            return false;
        } catch (ArithmeticException e) {
            return true;
        } catch (CompletionException e) {
            if (e.getCause() instanceof ArithmeticException) {
                return true;
            }
            throw e;
        }
    }

    /** A task's own exception is thrown first, since the threads that come after it may find their arrays lost. */
    static void inThreads(int count, IntConsumer work) {
        List<CompletableFuture<Void>> runs;
        try (ExecutorService threads = Executors.newFixedThreadPool(count)) {
            runs = IntStream.range(0, count)
                    .mapToObj(id -> CompletableFuture.runAsync(() -> work.accept(id), threads))
                    .toList();
        }
        runs.stream()
                .filter(run -> run.isCompletedExceptionally() && run.exceptionNow() instanceof ArithmeticException)
                .forEach(CompletableFuture::join);
        runs.forEach(CompletableFuture::join);
    }
}
