package dev.updraft.jvm;

import dev.updraft.jvm.Equation.Term;
import java.lang.reflect.Array;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * One run of a loop. With its actual inputs, most indices are linear in the trips of this loop and of those inside it.
 * All arithmetic here is exact, or throws {@link ArithmeticException}.
 *
 * @param inputs the values of the variables that the loop uses
 * @param start the counter's first value
 * @param step what is added to the counter
 * @param trips the number of trips
 */
@SuppressWarnings("ArrayRecordComponent") // It is never compared.
record Iterations(Object[] inputs, long start, long step, long trips) {
    /** A constant, plus {@code stride} times the number of this loop's trip, plus a term for each inner loop. */
    record Index(long constant, long stride, List<Term> inner) {}

    /** The least and the greatest value of an index. */
    record Span(long least, long most) {
        static final Span ANY = new Span(Integer.MIN_VALUE, Integer.MAX_VALUE);
    }

    /** Returns null unless the polynomial is linear and stays an {@code int}, so that it is the machine's value. */
    @Nullable
    Index index(@Nullable Polynomial polynomial) {
        if (polynomial == null) {
            return null;
        }
        long constant = 0;
        long stride = 0;
        Map<Unknown.Trips, Long> factors = new HashMap<>();
        for (Map.Entry<Map<Unknown, Integer>, Long> term : polynomial.terms().entrySet()) {
            long factor = term.getValue();
            Unknown variable = null;
            for (Map.Entry<Unknown, Integer> power : term.getKey().entrySet()) {
                for (int k = 0; k < power.getValue(); k++) {
                    Long value = valueOf(power.getKey());
                    if (value == null && variable != null) {
                        return null;
                    }
                    factor = Math.multiplyExact(factor, value == null ? 1 : value);
                    variable = value == null ? power.getKey() : variable;
                }
            }
            switch (variable) {
                case null -> constant = Math.addExact(constant, factor);
                case Unknown.Counter _ -> {
                    constant = Math.addExact(constant, Math.multiplyExact(factor, start));
                    stride = Math.addExact(stride, Math.multiplyExact(factor, step));
                }
                case Unknown.Trips loop -> factors.merge(loop, factor, Math::addExact);
                default -> {
                    return null;
                }
            }
        }
        List<Term> inner = new ArrayList<>();
        for (Map.Entry<Unknown.Trips, Long> factor : factors.entrySet()) {
            Long last = lastTrip(factor.getKey());
            if (last == null) {
                return null;
            }
            inner.add(new Term(factor.getValue(), 0, last));
        }
        Index index = new Index(constant, stride, inner);
        return isInt(span(index).least()) && isInt(span(index).most()) ? index : null;
    }

    /** Returns what an index may be in one call of a task. That is any {@code int} if no more is known. */
    static Span spanInCall(@Nullable Polynomial polynomial, Object[] operands) {
        Iterations call = new Iterations(operands, 0, 0, 1);
        try {
            Index index = call.index(polynomial);
            return index == null ? Span.ANY : call.span(index);
        } catch (ArithmeticException farBeyondAnyArray) {
            return Span.ANY;
        }
    }

    Span span(Index index) {
        Term outer = new Term(index.stride(), 0, trips - 1);
        long least = Math.addExact(index.constant(), outer.smallest());
        long most = Math.addExact(index.constant(), outer.largest());
        for (Term term : index.inner()) {
            least = Math.addExact(least, term.smallest());
            most = Math.addExact(most, term.largest());
        }
        return new Span(least, most);
    }

    private static boolean isInt(long value) {
        return value == (int) value;
    }

    /** Returns the highest number that a trip of an inner loop has, or null if its counter might wrap around. */
    private @Nullable Long lastTrip(Unknown.Trips loop) {
        Index end = index(loop.last().plus(loop.step(), Polynomial.constant(1)));
        Index distance = index(loop.last().plus(-1, loop.first()));
        if (end == null || distance == null || index(loop.first()) == null || index(loop.last()) == null) {
            return null;
        }
        Span span = span(distance);
        return Math.max(Math.floorDiv(loop.step() > 0 ? span.most() : span.least(), loop.step()), 0);
    }

    /** Returns the value of an unknown that is the same throughout this run, or null. */
    private @Nullable Long valueOf(Unknown unknown) {
        return switch (unknown) {
            case Unknown.Held(Place place)
            when place.isVisible() ->
                switch (place.valueIn(inputs)) {
                    case Character letter -> (long) letter;
                    case Number number
                    when !(number instanceof Float || number instanceof Double) -> number.longValue();
                    case null, default -> null;
                };
            case Unknown.Length(Place place)
            when place.isVisible() -> {
                Object array = place.valueIn(inputs);
                yield array != null && array.getClass().isArray() ? Long.valueOf(Array.getLength(array)) : null;
            }
            case Unknown.Quotient(Polynomial dividend, Polynomial divisor) -> {
                Long a = constant(dividend);
                Long b = constant(divisor);
                yield a == null || b == null || b == 0 ? null : Long.valueOf(a / b);
            }
            default -> null;
        };
    }

    private @Nullable Long constant(Polynomial polynomial) {
        Index index = index(polynomial);
        return index == null || index.stride() != 0 || !index.inner().isEmpty() ? null : index.constant();
    }

    /** Tells whether two indices are certain to differ whenever they belong to different trips. */
    boolean areApart(@Nullable Index a, @Nullable Index b) {
        if (a == null || b == null) {
            return false;
        }
        if (span(a).most() < span(b).least() || span(b).most() < span(a).least()) {
            return true;
        }
        // Solves a(t) = b(t + d), for d above 0 and then below.
        List<Term> terms = new ArrayList<>(b.inner());
        a.inner().forEach(term -> terms.add(new Term(-term.factor(), term.least(), term.most())));
        terms.add(new Term(b.stride() - a.stride(), 0, trips - 1));
        for (long direction : new long[] {1, -1}) {
            List<Term> withDistance = new ArrayList<>(terms);
            withDistance.add(new Term(direction * b.stride(), 1, trips - 1));
            if (Equation.mayBeSolved(withDistance, a.constant() - b.constant())) {
                return false;
            }
        }
        return true;
    }
}
