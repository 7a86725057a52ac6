package dev.updraft.jvm;

import java.util.EnumSet;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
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
        /** It takes {@link Halves} by value, which only a copy does. */
        HALVES,
        /** It has a loop that is marked as parallel. */
        PARALLEL_LOOP,
        /** It calls code that could not be followed, which may do anything. */
        UNKNOWN_CODE,
        /** It has an effect besides its accesses, such as drawing a random number, so its calls must stay in order. */
        ORDERED,
        /** It compares references, or locks an object. */
        IDENTITY,
        /** It stores a shared reference in a fresh object. */
        ESCAPES
    }

    /** The elements of all arrays of one type. */
    enum Element {
        INT,
        LONG,
        FLOAT,
        DOUBLE,
        REFERENCE,
        BYTE,
        CHAR,
        SHORT,
        /** Views of any type may share memory. */
        OFF_HEAP;

        /** Takes the first letter of the descriptor of an array's component type. */
        static Element of(char descriptor) {
            return switch (descriptor) {
                case 'I' -> INT;
                case 'J' -> LONG;
                case 'F' -> FLOAT;
                case 'D' -> DOUBLE;
                case 'B', 'Z' -> BYTE;
                case 'C' -> CHAR;
                case 'S' -> SHORT;
                default -> REFERENCE;
            };
        }

        /** Takes how far an array's load or store opcode comes after that for {@code int}. */
        static Element atOpcode(int distance) {
            return of("IJFDLBCS".charAt(distance));
        }
    }

    /**
     * A read or write of memory that may be shared.
     *
     * @param holder the array or object, or null for a static field
     * @param kind a {@link Member} or an {@link Element}; accesses of different kinds never meet
     * @param index an element's index, if it is known
     * @param write whether it is a write
     */
    record Access(
            @Nullable Fact holder, Object kind, @Nullable Polynomial index, boolean write) {
        /** Returns where the holder is, or null if that is not known. */
        @Nullable
        Place place() {
            return holder == null ? null : holder.place();
        }
    }

    final Set<Trait> traits = EnumSet.noneOf(Trait.class);

    /** The arrays that are passed as {@code @Reduce} parameters. */
    final Set<Fact> reduced = new LinkedHashSet<>();

    /** The contexts whose fields are read. */
    final Set<Fact> contexts = new LinkedHashSet<>();

    /** The classes whose code was followed. */
    final Set<Class<?>> classes = new HashSet<>();

    /** The accesses that are made inside parallel loops. */
    final Set<Access> looped = new HashSet<>();

    /** Whether what is added now is inside a parallel loop. */
    boolean isInLoop;

    @Nullable
    Fact result;

    private final Set<Access> accesses = new LinkedHashSet<>();

    void addAll(Effects callee) {
        traits.addAll(callee.traits);
        accesses.addAll(callee.accesses);
        looped.addAll(isInLoop ? callee.accesses : callee.looped);
        reduced.addAll(callee.reduced);
        contexts.addAll(callee.contexts);
        classes.addAll(callee.classes);
    }

    void access(@Nullable Fact holder, Object kind, @Nullable Polynomial index, boolean write) {
        if (holder == null || holder.origin() != Fact.Origin.FRESH) {
            Access access = new Access(holder, kind, index, write);
            accesses.add(access);
            if (isInLoop) {
                looped.add(access);
            }
        }
    }

    /** Notes that a value is kept where later code may find it. */
    void store(Fact value) {
        if (value.origin() == Fact.Origin.SHARED) {
            traits.add(Trait.ESCAPES);
        }
    }

    boolean has(Trait trait) {
        return traits.contains(trait);
    }

    /** Returns the accesses to shared memory. */
    List<Access> accesses() {
        return accesses.stream()
                .filter(access -> has(Trait.ESCAPES)
                        || access.holder() == null
                        || access.holder().origin() == Fact.Origin.SHARED)
                .toList();
    }

    /** Returns the kinds of shared memory that are written. */
    Set<Object> writtenKinds() {
        return accesses().stream().filter(Access::write).map(Access::kind).collect(Collectors.toSet());
    }
}
