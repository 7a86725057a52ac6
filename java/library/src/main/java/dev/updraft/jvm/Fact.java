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
 * @param path for a reference, how it is reached from an operand: the operand's position, then fields and indices
 * @param roots for a reference, a bit for each operand whose memory it may point into; none if it is freshly allocated
 * @param exact for a reference, its class
 * @param varies whether it may differ between iterations of the loop that is being studied
 * @param loaded whether it is computed from an array's contents
 */
record Fact(
        int size,
        @Nullable Polynomial integer,
        @Nullable List<Object> path,
        long roots,
        @Nullable Class<?> exact,
        boolean varies,
        boolean loaded)
        implements Value {

    /** The root of what static fields hold. */
    static final long STATIC = 1L << 62;

    /** The root of references found inside fresh objects, which may be any that was stored into one. */
    static final long ESCAPED = 1L << 63;

    /** The unknown that stands for the counter of the loop that is being studied. */
    static final String COUNTER = "counter";

    /** Starts the name of the unknown for an operand that is a number. Its position follows. */
    static final String OPERAND = "operand ";

    /** Starts the names of unknowns that depend on the counter, yet may be equal in several iterations. */
    static final String STEPPED = "stepped ";

    /** Starts the names of unknowns that stand for how far an inner loop has moved a variable. */
    static final String INNER = "inner ";

    private static final int LAST_OWN_ROOT = 61;
    private static final int MAX_PATH = 8;

    /** A field, as a step of a path. */
    record Field(String name) {}

    static Fact opaque(int size) {
        return new Fact(size, null, null, 0, null, false, false);
    }

    static Fact of(int size, Polynomial integer, boolean varies) {
        return new Fact(size, integer, null, 0, null, varies, false);
    }

    static long rootOf(int operand) {
        return 1L << Math.min(operand, LAST_OWN_ROOT);
    }

    /** Returns all that {@link #ofOperands} makes use of: each operand's class, and which are the same object. */
    static List<Object> signature(Object[] operands) {
        List<Object> signature = new ArrayList<>();
        for (int k = 0; k < operands.length; k++) {
            signature.add(operands[k] == null ? Void.class : operands[k].getClass());
            signature.add(firstAlias(operands, k));
        }
        return signature;
    }

    @SuppressWarnings("ReferenceEquality") // Aliasing is identity.
    private static int firstAlias(Object[] operands, int k) {
        int first = 0;
        while (first < k && (operands[first] != operands[k] || Task.isScalar(operands[k]))) {
            first++;
        }
        return first;
    }

    static List<Fact> ofOperands(Object[] operands) {
        List<Fact> facts = new ArrayList<>();
        for (int k = 0; k < operands.length; k++) {
            Object operand = operands[k];
            int first = firstAlias(operands, k);
            facts.add(
                    operand == null || Task.isScalar(operand)
                            ? of(1, Polynomial.unknown(OPERAND + k), false)
                            : new Fact(1, null, List.of(first), rootOf(first), operand.getClass(), false, false));
        }
        return facts;
    }

    @Override
    public int getSize() {
        return size;
    }

    /** Tells whether this may point into memory that outlives the code under study. */
    boolean isShared() {
        return (roots & ~ESCAPED) != 0;
    }

    /** Tells whether {@link #evaluate} finds this very object. */
    boolean isReachedByFields() {
        return path != null
                && path.getFirst() instanceof Integer
                && path.stream().skip(1).allMatch(Field.class::isInstance);
    }

    Fact resized(int slots) {
        return new Fact(slots, integer, path, roots, exact, varies, loaded);
    }

    Fact withInteger(@Nullable Polynomial value) {
        return new Fact(size, value == null ? null : value.ifSmall(), path, roots, exact, varies, loaded);
    }

    /** Returns what either of two facts leaves certain. */
    Fact or(Fact other) {
        return new Fact(
                Math.min(size, other.size),
                Objects.equals(integer, other.integer) ? integer : null,
                Objects.equals(path, other.path) ? path : null,
                roots | other.roots,
                exact == other.exact ? exact : null,
                varies || other.varies,
                loaded || other.loaded);
    }

    /** Returns what is read from this object or array, by a field or by an index. */
    Fact child(Object step, int slots, boolean reference) {
        Fact index = step instanceof Fact fact ? fact : opaque(1);
        Object known = step instanceof Fact ? index.integer : step;
        List<Object> longer = null;
        if (path != null && known != null && path.size() < MAX_PATH) {
            longer = new ArrayList<>(path);
            longer.add(known);
        }
        boolean changes = varies || index.varies || !isShared();
        boolean contents = loaded || index.loaded || (step instanceof Fact && !reference);
        if (reference) {
            return new Fact(1, null, longer, roots == 0 ? ESCAPED : roots, null, changes, contents);
        }
        Polynomial value =
                longer == null || step instanceof Fact ? null : Polynomial.unknown((changes ? STEPPED : "") + longer);
        return new Fact(slots, value, null, 0, null, changes, contents);
    }

    /** Follows the path from the actual operands, as far as it consists of fields. */
    @Nullable
    Object evaluate(Object[] operands) {
        if (path == null || !(path.getFirst() instanceof Integer position)) {
            return null;
        }
        Object object = operands[position];
        for (Object step : path.subList(1, path.size())) {
            if (object == null || !(step instanceof Field field)) {
                break;
            }
            object = Shape.of(object.getClass()).get(object, field.name());
        }
        return object;
    }
}
