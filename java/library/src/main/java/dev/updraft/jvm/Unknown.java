package dev.updraft.jvm;

import java.lang.reflect.Array;
import org.jspecify.annotations.Nullable;

/** What an unknown of a {@link Polynomial} stands for, so that a loop's actual inputs can give it values. */
sealed interface Unknown {
    /** A number in a field, or an array's length. The holder is {@linkplain Fact#isReachedByFields reached by fields}. */
    record Field(Fact holder, String name) implements Unknown {
        @Nullable
        Object valueIn(Object[] inputs) {
            Object object = holder.evaluate(inputs);
            if (object == null) {
                return null;
            }
            return object.getClass().isArray()
                    ? Array.getLength(object)
                    : Shape.of(object.getClass()).get(object, name);
        }
    }

    /**
     * How far an inner loop has moved its counter: 0, {@code step}, twice that and so on.
     *
     * @param reach the furthest that it may move, which has the sign of {@code step} if the loop runs at all
     */
    record Trips(int step, Polynomial reach) implements Unknown {}

    /** Stands for several of the above, in different calls of one method. */
    record Ambiguous() implements Unknown {}
}
