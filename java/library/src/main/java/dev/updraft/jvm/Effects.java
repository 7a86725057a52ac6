package dev.updraft.jvm;

import java.util.EnumSet;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** What a call may do, its callees included. {@link Analysis} fills one in, and it is only read after that. */
final class Effects {
    /** Something that the code may do. */
    enum Trait {
        /** It asks which thread it is. */
        THREAD_IDS,
        /** It can tell the size of its work-group. */
        WORK_GROUP,
        /** It waits for other threads. */
        WAITS,
        /** It has subgroup operations. */
        MEETS,
        /** It has a loop that is marked as parallel. */
        PARALLEL_LOOP,
        /** It calls code that could not be followed. */
        UNKNOWN_CODE,
        /** It hands shared objects to such code, so its calls must stay in order. */
        UNKNOWN_WRITES
    }

    /**
     * A read or write of shared memory that is not atomic.
     *
     * @param holder the array or object
     * @param index the element's index, or a constant for a field
     * @param field the field's name, or empty for an element
     * @param write whether it is a write
     */
    record Access(Fact holder, Fact index, String field, boolean write) {}

    final Set<Trait> traits = EnumSet.noneOf(Trait.class);
    final Set<Access> accesses = new LinkedHashSet<>();
    final Set<Fact> reduced = new LinkedHashSet<>();
    final Map<String, Unknown> unknowns = new HashMap<>();
    long read;
    long written;

    /** The roots of the references that were stored somewhere, and may be reached through {@link Fact#ESCAPED}. */
    long escaped;

    @Nullable
    Fact result;

    static Effects ofCall(Callee callee, List<Fact> operands) {
        return new Analysis().call(callee, operands);
    }

    void addAll(Effects callee) {
        traits.addAll(callee.traits);
        accesses.addAll(callee.accesses);
        reduced.addAll(callee.reduced);
        callee.unknowns.forEach(this::define);
        read |= callee.read;
        written |= callee.written;
        escaped |= callee.escaped;
    }

    void access(Fact holder, Fact index, String field, boolean write) {
        // Buffers are what is tracked, and following a field to an array reads none.
        read |= !write && field.isEmpty() ? holder.roots() : 0;
        written |= write && field.isEmpty() ? holder.roots() : 0;
        if (holder.isShared()) {
            accesses.add(new Access(holder, index, field, write));
        }
    }

    void define(String name, Unknown meaning) {
        unknowns.merge(name, meaning, (known, other) -> known.equals(other) ? known : new Unknown.Ambiguous());
    }

    boolean has(Trait trait) {
        return traits.contains(trait);
    }

    boolean reads(int operand) {
        return includes(read, operand);
    }

    boolean writes(int operand) {
        return includes(written, operand);
    }

    private boolean includes(long roots, int operand) {
        return ((roots | ((roots & Fact.ESCAPED) == 0 ? 0 : escaped)) & Fact.rootOf(operand)) != 0;
    }

    /** Returns the arrays that are passed as {@code @Reduce} parameters. */
    Set<Fact> reductions() {
        return reduced;
    }
}
