package dev.updraft.jvm;

import dev.updraft.engine.Grid;
import dev.updraft.engine.HostArrays;
import dev.updraft.engine.Task;
import dev.updraft.engine.ValueTask;
import dev.updraft.jvm.Effects.Trait;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodType;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.KernelContext;
import uk.ac.manchester.tornado.api.common.TornadoFunctions;

/**
 * A task's code, analysed for the classes of its operands, with its parallel loops outlined. The operands are what a
 * lambda captured, or else the code object itself, and then the arguments.
 */
final class Kernel {
    private static final ClassValue<Map<List<Class<?>>, Kernel>> KNOWN = new ClassValue<>() {
        @Override
        protected Map<List<Class<?>>, Kernel> computeValue(Class<?> code) {
            return new ConcurrentHashMap<>();
        }
    };

    private final String name;
    private final Effects effects;
    private final Uses.Places places;

    /** The task's own method. Like its copies, it takes the operands as one array. */
    private final MethodHandle direct;

    private final @Nullable MethodHandle outlined;

    /** The method, if it may have subgroup operations. It is copied only once it runs on a grid. */
    private final @Nullable Code meeting;

    private Kernel(Task task, List<Fact> operands, boolean dropsValue) {
        int arity = task.arguments().length;

        MethodType apply = MethodType.genericMethodType(arity).changeReturnType(void.class);
        Lambda lambda = Lambda.of(task.code().getClass());
        direct = spread(
                lambda == null
                        ? Internals.method(interfaceFor(arity), "apply", apply.parameterArray())
                        : lambda.method());
        Callee callee = lambda == null
                ? new Callee(task.code().getClass(), "apply", apply.descriptorString(), true)
                : lambda.target();
        name = callee.owner().getSimpleName() + "." + callee.name();
        effects = Analysis.of(analysis -> analysis.call(callee, operands));
        places = Uses.Places.of(effects);
        if (dropsValue
                && effects.writtenKinds().isEmpty()
                && !effects.has(Trait.UNKNOWN_CODE)
                && !effects.has(Trait.ORDERED)) {
            DroppedValues.check(task.code());
        }
        Code code =
                callee.resolve(operands.isEmpty() ? null : operands.getFirst().exact());
        // The threads of a grid can share a loop's iterations only in a copy.
        boolean keepsOwnCode = Internals.WATCHED && !effects.has(Trait.THREAD_IDS);
        MethodHandle parallel = code == null || keepsOwnCode ? null : Outliner.outline(code);
        outlined = parallel == null ? null : spread(parallel);
        // Code that was not followed may have subgroup operations, but a copy would cost breakpoints and shared loops.
        boolean mayMeet = effects.has(Trait.MEETS)
                || effects.has(Trait.HALVES)
                || (effects.has(Trait.UNKNOWN_CODE) && !Internals.WATCHED && parallel == null);
        meeting = mayMeet ? code : null;
    }

    /** Names the interface of the tasks with so many arguments. */
    static String interfaceFor(int arity) {
        return TornadoFunctions.class.getName() + "$Task" + (arity == 0 ? "" : arity);
    }

    private static MethodHandle spread(MethodHandle handle) {
        int count = handle.type().parameterCount();
        return handle.asType(MethodType.genericMethodType(count)).asSpreader(Object[].class, count);
    }

    static Kernel of(Task given) {
        Task task = callOf(given);
        Object[] operands = operands(task);
        Class<?> code = task.code().getClass();
        List<Class<?>> key = Fact.signature(operands);
        Kernel kernel = KNOWN.get(code).get(key);
        if (kernel == null || kernel.isRedefined()) {
            if (kernel != null) {
                forget(code, kernel.effects.classes);
            }
            // Not computed inside the map: loading classes under its lock could deadlock.
            kernel = new Kernel(task, Fact.ofOperands(operands), !(given.code() instanceof ValueTask));
            KNOWN.get(code).put(key, kernel);
        }
        return kernel;
    }

    /** Drops all that has been made of a task's code, and of the classes that it calls. */
    static void forget(Class<?> code, Set<Class<?>> called) {
        KNOWN.remove(code);
        called.forEach(ClassFiles::forget);
    }

    private boolean isRedefined() {
        for (Class<?> type : effects.classes) {
            if (Internals.isRedefined(type)) {
                return true;
            }
        }
        return false;
    }

    private static Task callOf(Task task) {
        return task.code() instanceof ValueTask valued ? valued.call() : task;
    }

    private static Object[] operands(Task given) {
        Task task = callOf(given);
        Lambda lambda = Lambda.of(task.code().getClass());
        List<@Nullable Object> operands = new ArrayList<>();
        if (lambda == null) {
            operands.add(task.code());
        } else {
            lambda.captures().forEach(slot -> operands.add(slot.get(task.code())));
        }
        Collections.addAll(operands, task.arguments());
        return operands.toArray();
    }

    /** Names the task's method. */
    String name() {
        return name;
    }

    void addTo(Uses uses, Task task) {
        uses.add(places, operands(task));
    }

    /** Returns the threads that run the task, or {@link Grid#NONE} if it is called once. */
    Grid gridFor(Task task, Grid asked, String taskName) {
        // Only on a grid are the methods that a task calls copied too.
        Grid once = effects.has(Trait.HALVES) ? WorkItem.ONE_THREAD : Grid.NONE;
        if (asked.dimensions() == 0) {
            return effects.has(Trait.THREAD_IDS) ? WorkItem.ONE_THREAD : once;
        }
        boolean perThread = effects.has(Trait.THREAD_IDS)
                || (!effects.has(Trait.PARALLEL_LOOP)
                        && !ObjectGraph.find(Task::isContext, operands(task)).isEmpty());
        boolean seesGroup = effects.has(Trait.WORK_GROUP) || effects.has(Trait.UNKNOWN_CODE);
        return perThread ? WorkGroup.complete(asked, seesGroup, taskName) : once;
    }

    /** Runs the task on the very objects that it was given, except for the arrays that have {@code standIns}. */
    void run(Task task, Grid grid, Map<Object, Object> standIns) {
        Object[] operands = operands(task);
        Arrays.setAll(operands, k -> standIns.getOrDefault(operands[k], operands[k]));
        if (task.code() instanceof ValueTask valued) {
            valued.accept(invoke(outlined == null ? direct : outlined, operands));
            return;
        }
        if (grid.dimensions() == 0) {
            invoke(outlined == null ? direct : outlined, operands);
            return;
        }
        MethodHandle tracked = meeting == null ? null : Tracker.track(meeting);
        MethodHandle body = tracked != null ? spread(tracked) : outlined == null ? direct : outlined;
        List<Object> held = heldContexts(operands);
        long groups = WorkGroup.count(grid);
        if (held.isEmpty() && ObjectGraph.arraysIn(operands).stream().allMatch(Workers::canUse)) {
            Workers.run(groups, (from, to) -> runGroups(body, operands, new WorkGroup(grid, List.of()), from, to));
        } else {
            Claim claim = Claim.of(List.of(), held);
            try {
                runGroups(body, operands, new WorkGroup(grid, held), 0, groups);
            } finally {
                claim.release();
            }
        }
    }

    /** Returns the contexts in fields. Unlike an operand, such a one cannot be another object in each thread. */
    private List<Object> heldContexts(Object[] operands) {
        Set<Object> held = HostArrays.identitySet();
        boolean isKnown = !effects.has(Trait.UNKNOWN_CODE);
        for (Fact context : effects.contexts) {
            Place place = context.place();
            isKnown &= place != null;
            if (place != null && !(place instanceof Place.Operand)) {
                place.forEach(operands, Place.Indices.ANY, held::add);
            }
        }
        if (!isKnown) {
            Object[] holders = Stream.of(operands)
                    .filter(operand -> !(operand instanceof KernelContext))
                    .toArray();
            held.addAll(ObjectGraph.find(KernelContext.class::isInstance, holders));
        }
        return List.copyOf(held);
    }

    private void runGroups(MethodHandle body, Object[] operands, WorkGroup group, long from, long to) {
        Object[] own = operands.clone();
        Arrays.setAll(own, k -> own[k] instanceof KernelContext ? group.context : own[k]);
        group.run(from, to, () -> invoke(body, own), effects.has(Trait.WAITS) || effects.has(Trait.UNKNOWN_CODE));
    }

    private static @Nullable Object invoke(MethodHandle handle, Object[] values) {
        try {
            return (Object) handle.invokeExact(values);
        } catch (Throwable thrown) {
            throw Internals.rethrow(thrown);
        }
    }
}
