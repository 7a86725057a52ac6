package dev.updraft.jvm;

import dev.updraft.engine.Task;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.objectweb.asm.tree.analysis.Value;

/**
 * What is known of a value in a task, without running it.
 *
 * @param size the number of JVM slots that it takes
 * @param integer its value, for an integer
 * @param place for a shared reference, where it was read from
 * @param origin for a reference, whose object it is
 * @param exact for a reference, its class
 */
record Fact(
        int size,
        @Nullable Polynomial integer,
        @Nullable Place place,
        Origin origin,
        @Nullable Class<?> exact) implements Value {
    /** Where an object may come from. Each includes those before it. */
    enum Origin {
        /** The code under study made it. */
        FRESH,
        /** It was found in a fresh object, so it is shared if a shared one was ever stored in any. */
        FOUND,
        /** It outlives the code under study. */
        SHARED
    }

    static Fact opaque(int size) {
        return new Fact(size, null, null, Origin.FRESH, null);
    }

    static Fact of(int size, @Nullable Polynomial integer) {
        return new Fact(size, integer == null ? null : integer.ifSmall(), null, Origin.FRESH, null);
    }

    static Fact shared(@Nullable Place place) {
        return new Fact(1, null, place, Origin.SHARED, null);
    }

    /** Returns all that {@link #ofOperands} makes use of: each operand's class. */
    static List<Class<?>> signature(Object[] operands) {
        List<Class<?>> signature = new ArrayList<>(operands.length);
        for (Object operand : operands) {
            signature.add(operand == null ? Void.class : operand.getClass());
        }
        return signature;
    }

    static List<Fact> ofOperands(Object[] operands) {
        List<Fact> facts = new ArrayList<>();
        for (int k = 0; k < operands.length; k++) {
            Place place = new Place.Operand(k);
            facts.add(
                    operands[k] == null || Task.isScalar(operands[k])
                            ? of(1, Polynomial.of(new Unknown.Held(place)))
                            : new Fact(1, null, place, Origin.SHARED, operands[k].getClass()));
        }
        return facts;
    }

    @Override
    public int getSize() {
        return size;
    }

    Fact resized(int slots) {
        return new Fact(slots, integer, place, origin, exact);
    }

    /** Returns what either of two facts leaves certain. */
    Fact or(Fact other) {
        return new Fact(
                Math.min(size, other.size),
                Objects.equals(integer, other.integer) ? integer : null,
                Objects.equals(place, other.place) ? place : null,
                origin.compareTo(other.origin) > 0 ? origin : other.origin,
                exact == other.exact ? exact : null);
    }

    /** Returns a reference that is read from this object or array, at a place that may not be known. */
    Fact child(@Nullable Place at) {
        return origin == Origin.SHARED ? shared(at) : new Fact(1, null, null, Origin.FOUND, null);
    }
}
