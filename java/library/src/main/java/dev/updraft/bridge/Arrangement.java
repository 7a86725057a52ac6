package dev.updraft.bridge;

import java.util.Arrays;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Which objects an array held when they were packed for a device. The native library creates and uses these. */
@SuppressWarnings({"ReferenceEquality", "unused"}) // Objects are known by identity.
final class Arrangement {
    /** The objects or rows that were packed. */
    final Object[] members;

    private final Set<Arrangement> kept;
    private final Object[] outline;
    private final int nesting;

    /** Stays in {@code kept} until it is released. Up to the first field, {@code array} nests {@code nesting} deep. */
    Arrangement(Set<Arrangement> kept, Object[] array, int nesting, Object[] members) {
        this.kept = kept;
        this.outline = copy(array, nesting);
        this.nesting = nesting;
        this.members = members;
        kept.add(this);
    }

    private static Object[] copy(Object[] array, int nesting) {
        Object[] copy = Arrays.copyOf(array, array.length, Object[].class);
        for (int i = 0; nesting > 0 && i < copy.length; i++) {
            if (copy[i] instanceof Object[] inner) {
                copy[i] = copy(inner, nesting - 1);
            }
        }
        return copy;
    }

    private static boolean match(Object[] copy, Object[] array, int nesting) {
        if (nesting == 0 || copy.length != array.length) {
            return Survey.areSame(copy, array);
        }
        for (int i = 0; i < copy.length; i++) {
            if (copy[i] != array[i]
                    && !(copy[i] instanceof Object[] known
                            && array[i] instanceof Object[] inner
                            && match(known, inner, nesting - 1))) {
                return false;
            }
        }
        return true;
    }

    /** Tells whether the array is as it was, and leads to the same members if those are given. */
    boolean holdsFor(Object[] array, Object @Nullable [] current) {
        return match(outline, array, nesting) && (current == null || match(members, current, 0));
    }

    void release() {
        kept.remove(this);
    }
}
