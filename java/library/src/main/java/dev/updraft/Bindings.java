package dev.updraft;

import dev.updraft.engine.Task;
import dev.updraft.plan.Require;
import java.util.ArrayList;
import java.util.List;
import uk.ac.manchester.tornado.api.exceptions.TornadoRuntimeException;

/**
 * Other arrays and scalars for one execution of a plan. Instances are immutable.
 *
 * {@snippet :
 * plan.execute(Bindings.of(x, request).and(y, response).andArgument("s0.t0", 0, 3f));
 * }
 *
 * <p>A replacement may have another length. It goes to the device for that execution, and comes back at its end if
 * {@code transferToHost} names the original in any mode. What kernels wrote to the original stays on the device. If the
 * replacement is itself one of the graph's arrays that live on the device, as when two are swapped, that copy is used.
 *
 * @param replacements the objects that are replaced, wherever tasks use them
 * @param arguments the scalar arguments that are replaced
 */
public record Bindings(List<Replacement> replacements, List<Argument> arguments) {
    /** Replaces nothing. */
    public static final Bindings NONE = new Bindings(List.of(), List.of());

    /**
     * An object of the plan, and what stands in for it.
     *
     * @param original an argument or a capture of a task, or an array inside one
     * @param replacement an object of the same class
     */
    public record Replacement(Object original, Object replacement) {
        /** Checks that the two can stand in for each other. */
        public Replacement {
            Require.given(original, "The object to replace");
            Require.given(replacement, "The replacement");
            if (Task.isScalar(original)) {
                throw new TornadoRuntimeException("A scalar has no identity. Replace it with andArgument().");
            }
            if (original.getClass() != replacement.getClass()) {
                throw new TornadoRuntimeException("A " + original.getClass().getTypeName() + " cannot be replaced by a "
                        + replacement.getClass().getTypeName());
            }
        }
    }

    /**
     * A new value for a scalar argument.
     *
     * @param task the task's name, as {@code "graph.task"}
     * @param index the argument's position in the call to {@code task()}, counted from 0 after the code
     * @param value a boxed scalar of the argument's type
     */
    public record Argument(String task, int index, Object value) {
        /** Checks for null. */
        public Argument {
            Require.given(task, "The task's name");
            Require.given(value, "The argument's value");
        }
    }

    /** Copies the lists. */
    public Bindings {
        replacements = List.copyOf(replacements);
        arguments = List.copyOf(arguments);
    }

    /** Returns bindings that replace one object. */
    public static <T> Bindings of(T original, T replacement) {
        return NONE.and(original, replacement);
    }

    /** Returns bindings that replace one scalar argument; see {@link Argument}. */
    public static Bindings ofArgument(String task, int index, Object value) {
        return NONE.andArgument(task, index, value);
    }

    /** Returns these bindings, with one more object replaced. */
    public <T> Bindings and(T original, T replacement) {
        List<Replacement> more = new ArrayList<>(replacements);
        more.add(new Replacement(original, replacement));
        return new Bindings(more, arguments);
    }

    /** Returns these bindings, with one more scalar argument replaced; see {@link Argument}. */
    public Bindings andArgument(String task, int index, Object value) {
        List<Argument> more = new ArrayList<>(arguments);
        more.add(new Argument(task, index, value));
        return new Bindings(replacements, more);
    }

    /** Tells whether nothing is replaced. */
    public boolean isEmpty() {
        return replacements.isEmpty() && arguments.isEmpty();
    }
}
