package dev.updraft.jvm;

import dev.updraft.memory.Elements;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Which of the arrays and objects that a loop reaches in different ways are the same memory, in one run of it.
 *
 * @param pairs by their two paths, the holders that are not apart
 */
record Aliases(Map<Set<List<Object>>, Sharing> pairs) {
    /** How much memory two holders have in common. */
    enum Sharing {
        NONE,
        /** They overlap, so equal indices need not mean the same element, nor different ones another. */
        SOME,
        ALL
    }

    /** Looks at the actual inputs of a loop. The holders have different paths, which consist of fields. */
    static Aliases among(List<Fact> holders, Object[] inputs) {
        @Nullable Object[] objects = new Object[holders.size()];
        Map<Set<List<Object>>, Sharing> pairs = new HashMap<>();
        for (int i = 0; i < objects.length; i++) {
            objects[i] = holders.get(i).evaluate(inputs);
            for (int j = 0; j < i; j++) {
                Sharing sharing = sharing(objects[i], objects[j]);
                if (sharing != Sharing.NONE) {
                    pairs.put(Set.of(holders.get(i).path(), holders.get(j).path()), sharing);
                }
            }
        }
        return new Aliases(pairs);
    }

    @SuppressWarnings("ReferenceEquality") // Aliasing is identity.
    private static Sharing sharing(@Nullable Object a, @Nullable Object b) {
        if (a instanceof Elements left && b instanceof Elements right) {
            boolean aligned = left.address() == right.address() && left.type() == right.type();
            boolean overlap = left.segment().asOverlappingSlice(right.segment()).isPresent();
            return !overlap ? Sharing.NONE : aligned ? Sharing.ALL : Sharing.SOME;
        }
        return a != null && a == b ? Sharing.ALL : Sharing.NONE;
    }

    /** Compares two holders. Rows of one matrix count as one holder, as does one that cannot be named with any. */
    Sharing between(Fact a, Fact b) {
        List<Object> left = a.path();
        List<Object> right = b.path();
        if (left == null || right == null) {
            return (a.roots() & b.roots()) == 0 ? Sharing.NONE : Sharing.ALL;
        }
        return withoutIndices(left).equals(withoutIndices(right))
                ? Sharing.ALL
                : pairs.getOrDefault(Set.of(left, right), Sharing.NONE);
    }

    private static List<Object> withoutIndices(List<Object> path) {
        return path.stream().filter(step -> !(step instanceof Polynomial)).toList();
    }
}
