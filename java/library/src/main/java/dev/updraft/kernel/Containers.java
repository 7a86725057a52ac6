package dev.updraft.kernel;

import java.util.function.BinaryOperator;
import java.util.function.Supplier;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/**
 * The mutable containers in which the threads of a parallel stream collect its elements. Nothing else refers to them,
 * so they pass from one loop to the next as the numbers that they hold.
 *
 * <p>The compiler evaluates the methods that take a {@code fresh} container. It compares the two to see which parts are
 * the container's own, and refuses one whose parts are not like those of the fresh one.
 */
@SuppressWarnings("UnusedVariable")
final class Containers<A> {
    private final Supplier<A> supplier;
    private final int count;
    private final int size;
    private final long[] numbers;

    interface Step<A> {
        A add(A container, int position);
    }

    private Containers(Supplier<A> supplier, int count) {
        this.supplier = supplier;
        this.count = count;
        size = sizeOf(supplier.get(), supplier.get());
        numbers = new long[count * size];
    }

    /** Gives {@code count} containers, to each of which an equal run of the positions below {@code length} was added. */
    static <A> Containers<A> of(Supplier<A> supplier, int count, int length, Step<A> step) {
        var all = new Containers<>(supplier, count);
        for (@Parallel int run = 0; run < count; run++) {
            A container = supplier.get();
            int end = (int) ((run + 1L) * length / count);
            for (int at = (int) ((long) run * length / count); at < end; at++) {
                container = step.add(container, at);
            }
            save(container, supplier.get(), all.numbers, run * all.size);
        }
        return all;
    }

    Containers<A> combined(int fewer, BinaryOperator<A> combiner) {
        return of(supplier, fewer, count, (container, at) -> combiner.apply(container, get(at)));
    }

    A get(int position) {
        A container = supplier.get();
        load(container, supplier.get(), numbers, position * size);
        return container;
    }

    /** Tells whether a container consists of a few numbers, of which some are {@code float}s or {@code double}s. */
    static <A> boolean holdsFloats(A container, A fresh) {
        return false;
    }

    private static <A> int sizeOf(A container, A fresh) {
        throw new UnsupportedOperationException("Only kernels do this");
    }

    private static <A> void save(A container, A fresh, long[] to, int start) {
        throw new UnsupportedOperationException("Only kernels do this");
    }

    private static <A> void load(A container, A fresh, long[] from, int start) {
        throw new UnsupportedOperationException("Only kernels do this");
    }
}
