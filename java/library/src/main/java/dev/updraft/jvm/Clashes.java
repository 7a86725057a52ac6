package dev.updraft.jvm;

import dev.updraft.jvm.Equation.Term;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Looks for two iterations that use one element, given a loop's actual sizes. Whether {@code a[i * stride + j]} has
 * them depends on the stride and on how far {@code j} goes. Where something is not known, none are found.
 */
final class Clashes {
    private final Set<Indices> suspects;
    private final Map<String, Unknown> unknowns;

    /** Plans mostly run with the sizes that they had last time. */
    private volatile @Nullable Answer last;

    /** An index that is written and one that is used in the same array. They move alike with the counter. */
    record Indices(Polynomial written, Polynomial used) {}

    private record Sizes(Map<String, Long> values, long step, long trips) {}

    private record Answer(Sizes sizes, boolean found) {}

    Clashes(Set<Indices> suspects, Map<String, Unknown> unknowns) {
        this.suspects = suspects;
        this.unknowns = unknowns;
    }

    boolean existFor(Object[] inputs, long step, long trips) {
        Sizes sizes = new Sizes(valuesIn(inputs), step, trips);
        Answer answer = last;
        if (answer == null || !answer.sizes().equals(sizes)) {
            answer = new Answer(sizes, suspects.stream().anyMatch(indices -> meet(indices, sizes)));
            last = answer;
        }
        return answer.found();
    }

    private Map<String, Long> valuesIn(Object[] inputs) {
        Map<String, Long> values = new HashMap<>();
        for (int k = 0; k < inputs.length; k++) {
            putInteger(values, Fact.OPERAND + k, inputs[k]);
        }
        unknowns.forEach((name, unknown) -> {
            if (unknown instanceof Unknown.Field field) {
                putInteger(values, name, field.valueIn(inputs));
            }
        });
        return values;
    }

    private static void putInteger(Map<String, Long> values, String name, @Nullable Object value) {
        if (value instanceof Integer || value instanceof Long || value instanceof Short || value instanceof Byte) {
            values.put(name, ((Number) value).longValue());
        }
    }

    /** Solves {@code written(i) = used(i + d)} for a {@code d} other than 0. Each side has its own inner trips. */
    private boolean meet(Indices indices, Sizes sizes) {
        Polynomial written = indices.written().with(sizes.values());
        Polynomial used = indices.used().with(sizes.values());
        Polynomial stride = used.coefficientOf(Fact.COUNTER);
        List<Term> inner = new ArrayList<>();
        if (!stride.isConstant() || !addTrips(written, -1, sizes, inner) || !addTrips(used, 1, sizes, inner)) {
            return false;
        }
        try {
            long perTrip = Math.multiplyExact(stride.constantTerm(), sizes.step());
            for (long direction : new long[] {1, -1}) {
                List<Term> terms = new ArrayList<>(inner);
                terms.add(new Term(direction * perTrip, 1, sizes.trips() - 1));
                if (Equation.isSolved(terms, written.constantTerm() - used.constantTerm())) {
                    return true;
                }
            }
            return false;
        } catch (ArithmeticException farBeyondAnyArray) {
            return false;
        }
    }

    /** Adds a term for each inner loop in an index, and tells whether those and the counter are all that it has. */
    private boolean addTrips(Polynomial index, long sign, Sizes sizes, List<Term> terms) {
        for (Map.Entry<List<String>, Long> term : index.terms().entrySet()) {
            List<String> product = term.getKey();
            if (product.isEmpty() || product.equals(List.of(Fact.COUNTER))) {
                continue;
            }
            if (product.size() > 1 || !(unknowns.get(product.getFirst()) instanceof Unknown.Trips trips)) {
                return false;
            }
            Polynomial reach = trips.reach().with(sizes.values());
            if (!reach.isConstant()) {
                return false;
            }
            terms.add(new Term(
                    sign * term.getValue() * trips.step(), 0, Math.floorDiv(reach.constantTerm(), trips.step())));
        }
        return true;
    }
}
