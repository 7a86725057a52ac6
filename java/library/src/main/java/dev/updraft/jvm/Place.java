package dev.updraft.jvm;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** How code reaches an object or a number from its operands. */
sealed interface Place {
    /** One of the operands. */
    record Operand(int position) implements Place {}

    /** A field of an object, or a static one if there is no owner. */
    record InField(@Nullable Place owner, Member member) implements Place {}

    /** An element of an array of objects. Any of them, if the index is not known. */
    record InArray(Place array, @Nullable Polynomial index) implements Place {}

    /** Gives the indices on the way to a place their values. */
    interface Indices {
        Indices ANY = _ -> null;

        /** Returns null if the index may have any value. */
        @Nullable
        Long valueOf(Polynomial index);
    }

    /** Tells whether the way here leads through fields alone, and so to one value. */
    default boolean isSingle() {
        return switch (this) {
            case Operand _ -> true;
            case InField(Place owner, Member _) -> owner == null || owner.isSingle();
            case InArray _ -> false;
        };
    }

    /** Tells whether the way here starts at a static field. */
    default boolean isStatic() {
        return switch (this) {
            case Operand _ -> false;
            case InField(Place owner, Member _) -> owner == null || owner.isStatic();
            case InArray(Place array, Polynomial _) -> array.isStatic();
        };
    }

    /** Tells whether this can be looked at without initialising a class. */
    default boolean isVisible() {
        return switch (this) {
            case Operand _ -> true;
            case InField(Place owner, Member member) -> owner == null ? member.isInitialised() : owner.isVisible();
            case InArray(Place array, Polynomial _) -> array.isVisible();
        };
    }

    /** Returns the value of a place that is single and visible, or null. */
    default @Nullable Object valueIn(Object[] operands) {
        List<Object> values = new ArrayList<>(1);
        forEach(operands, Indices.ANY, values::add);
        return values.isEmpty() ? null : values.getFirst();
    }

    /** Visits all that a visible place may hold, except null. Ways on which the code would throw lead to nothing. */
    default void forEach(Object[] operands, Indices indices, Consumer<Object> visitor) {
        switch (this) {
            case Operand(int position) -> visit(operands[position], visitor);
            case InField(Place owner, Member member) -> {
                if (owner == null) {
                    visit(member.get(null), visitor);
                } else {
                    owner.forEach(operands, indices, object -> visit(member.get(object), visitor));
                }
            }
            case InArray(Place array, Polynomial index) -> {
                Long at = index == null ? null : indices.valueOf(index);
                array.forEach(operands, indices, object -> {
                    Object[] elements = object instanceof Object[] cast ? cast : new Object[0];
                    long end = at == null ? elements.length : Math.min(at + 1, elements.length);
                    for (long k = at == null ? 0 : Math.max(at, 0); k < end; k++) {
                        visit(elements[(int) k], visitor);
                    }
                });
            }
        }
    }

    private static void visit(@Nullable Object value, Consumer<Object> visitor) {
        if (value != null) {
            visitor.accept(value);
        }
    }
}
