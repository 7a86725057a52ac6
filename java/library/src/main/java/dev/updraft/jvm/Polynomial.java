package dev.updraft.jvm;

import java.util.HashMap;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * An integer in terms of unknowns, such as {@code i * n + j - 1}. It equals the machine's value modulo 2^32.
 *
 * @param terms each product, as the power of each of its unknowns, with its coefficient, which is not 0
 */
record Polynomial(Map<Map<Unknown, Integer>, Long> terms) {
    private static final int MAX_TERMS = 12;

    static Polynomial constant(long value) {
        return new Polynomial(value == 0 ? Map.of() : Map.of(Map.of(), value));
    }

    static Polynomial of(Unknown unknown) {
        return new Polynomial(Map.of(Map.of(unknown, 1), 1L));
    }

    /** Returns the value of a constant that is not 0, and {@code otherwise} for anything else. */
    long constantOr(long otherwise) {
        return terms.size() == 1 ? terms.getOrDefault(Map.<Unknown, Integer>of(), otherwise) : otherwise;
    }

    /** Returns this plus {@code factor} times the other. */
    Polynomial plus(long factor, Polynomial other) {
        Map<Map<Unknown, Integer>, Long> sum = new HashMap<>(terms);
        other.terms.forEach((product, coefficient) -> add(sum, product, factor * coefficient));
        return new Polynomial(sum);
    }

    Polynomial times(Polynomial other) {
        Map<Map<Unknown, Integer>, Long> result = new HashMap<>();
        terms.forEach((left, a) -> other.terms.forEach((right, b) -> {
            Map<Unknown, Integer> product = new HashMap<>(left);
            right.forEach((unknown, power) -> product.merge(unknown, power, Integer::sum));
            add(result, product, a * b);
        }));
        return new Polynomial(result);
    }

    private static void add(Map<Map<Unknown, Integer>, Long> terms, Map<Unknown, Integer> product, long coefficient) {
        if (terms.merge(product, coefficient, Long::sum) == 0) {
            terms.remove(product);
        }
    }

    /** Returns this, or null if it is too large to be worth following. Unknowns hold polynomials, which count too. */
    @Nullable
    Polynomial ifSmall() {
        return unknowns().limit(MAX_TERMS * MAX_TERMS).count() < MAX_TERMS * MAX_TERMS && terms.size() <= MAX_TERMS
                ? this
                : null;
    }

    /** Returns each occurrence of an unknown, also inside another. */
    Stream<Unknown> unknowns() {
        return terms.keySet().stream()
                .flatMap(product -> product.keySet().stream())
                .flatMap(unknown -> Stream.concat(
                        Stream.of(unknown),
                        switch (unknown) {
                            case Unknown.Quotient(Polynomial a, Polynomial b) ->
                                Stream.concat(a.unknowns(), b.unknowns());
                            case Unknown.Trips trips ->
                                Stream.concat(
                                        trips.first().unknowns(), trips.last().unknowns());
                            default -> Stream.empty();
                        }));
    }
}
