package dev.updraft.jvm;

import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * An integer in terms of named unknowns, such as {@code i * n + j - 1}.
 *
 * @param terms each product of unknowns, sorted, with its coefficient, which is not 0
 */
record Polynomial(Map<List<String>, Long> terms) {
    private static final int MAX_TERMS = 12;
    private static final int MAX_DEGREE = 5;

    static Polynomial constant(long value) {
        return new Polynomial(value == 0 ? Map.of() : Map.of(List.of(), value));
    }

    static Polynomial unknown(String name) {
        return new Polynomial(Map.of(List.of(name), 1L));
    }

    boolean isZero() {
        return terms.isEmpty();
    }

    /** Returns the value of a constant that is not 0, and {@code otherwise} for anything else. */
    long constantOr(long otherwise) {
        return terms.size() == 1 ? terms.getOrDefault(List.<String>of(), otherwise) : otherwise;
    }

    long constantTerm() {
        return terms.getOrDefault(List.<String>of(), 0L);
    }

    boolean isConstant() {
        return terms.keySet().stream().allMatch(List::isEmpty);
    }

    /** Returns this with some unknowns replaced by their values. */
    Polynomial with(Map<String, Long> values) {
        Map<List<String>, Long> result = new HashMap<>();
        terms.forEach((product, coefficient) -> add(
                result,
                product.stream().filter(name -> !values.containsKey(name)).toList(),
                product.stream()
                        .mapToLong(name -> values.getOrDefault(name, 1L))
                        .reduce(coefficient, (a, b) -> a * b)));
        return new Polynomial(result);
    }

    /** Returns this plus {@code factor} times the other. */
    Polynomial plus(long factor, Polynomial other) {
        Map<List<String>, Long> sum = new HashMap<>(terms);
        other.terms.forEach((product, coefficient) -> add(sum, product, factor * coefficient));
        return new Polynomial(sum);
    }

    Polynomial times(Polynomial other) {
        Map<List<String>, Long> result = new HashMap<>();
        terms.forEach((left, a) -> other.terms.forEach((right, b) -> {
            List<String> product = new ArrayList<>(left);
            product.addAll(right);
            Collections.sort(product);
            add(result, product, a * b);
        }));
        return new Polynomial(result);
    }

    private static void add(Map<List<String>, Long> terms, List<String> product, long coefficient) {
        if (terms.merge(product, coefficient, Long::sum) == 0) {
            terms.remove(product);
        }
    }

    /** Returns this, or null if it is too large to be worth following. */
    @Nullable
    Polynomial ifSmall() {
        boolean small =
                terms.size() <= MAX_TERMS && terms.keySet().stream().allMatch(product -> product.size() <= MAX_DEGREE);
        return small ? this : null;
    }

    boolean hasUnknownStartingWith(String prefix) {
        return terms.keySet().stream().flatMap(List::stream).anyMatch(name -> name.startsWith(prefix));
    }

    /** Returns what an unknown is multiplied by. */
    Polynomial coefficientOf(String unknown) {
        Map<List<String>, Long> result = new HashMap<>();
        terms.forEach((product, coefficient) -> {
            List<String> rest = new ArrayList<>(product);
            if (rest.remove(unknown)) {
                add(result, rest, coefficient);
            }
        });
        return new Polynomial(result);
    }

    /** Tells whether this has a whole multiple of each term of {@code unit}. */
    boolean containsMultipleOf(Polynomial unit) {
        return !unit.isZero()
                && unit.terms.entrySet().stream().allMatch(term -> {
                    Long coefficient = terms.get(term.getKey());
                    return coefficient != null && coefficient % term.getValue() == 0;
                });
    }
}
