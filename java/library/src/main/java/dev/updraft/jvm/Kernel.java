package dev.updraft.jvm;

import dev.updraft.engine.Grid;
import dev.updraft.engine.Task;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodType;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.KernelContext;
import uk.ac.manchester.tornado.api.common.TornadoFunctions;

/**
 * A task's code, analysed for the classes of its operands, with its parallel loops outlined. The operands are what a
 * lambda captured, or else the code object itself, and then the arguments.
 */
final class Kernel {
    private static final ClassValue<Map<List<Object>, Kernel>> KNOWN = new ClassValue<>() {
        @Override
        protected Map<List<Object>, Kernel> computeValue(Class<?> code) {
            return new ConcurrentHashMap<>();
        }
    };

    private final String name;
    private final Effects effects;

    /** Takes the code object and the arguments as one array. */
    private final MethodHandle direct;

    /** Takes the operands as one array. */
    private final @Nullable MethodHandle outlined;

    /** The method, if it may have subgroup operations. It is copied only once it runs on a grid. */
    private final @Nullable Code meeting;

    private Kernel(Task task, List<Fact> operands) {
        int arity = task.arguments().length;
        String face = TornadoFunctions.class.getName() + "$Task" + (arity == 0 ? "" : arity);
        MethodType apply = MethodType.genericMethodType(arity).changeReturnType(void.class);
        direct = spread(Internals.method(face, "apply", apply.parameterArray()));

        Lambda lambda = Lambda.of(task.code().getClass());
        Callee callee = lambda == null
                ? new Callee(task.code().getClass(), "apply", apply.descriptorString(), true)
                : lambda.target();
        name = callee.owner().getSimpleName() + "." + callee.name();
        effects = Effects.ofCall(callee, operands);
        Code code =
                callee.resolve(operands.isEmpty() ? null : operands.getFirst().exact());
        // The threads of a grid can share a loop's iterations only in a copy.
        boolean keepsOwnCode = Internals.WATCHED && !effects.has(Effects.Trait.THREAD_IDS);
        MethodHandle parallel = code == null || keepsOwnCode ? null : Outliner.outline(code);
        outlined = parallel == null ? null : spread(parallel);
        // Code that was not followed may have subgroup operations, but a copy would cost breakpoints and shared loops.
        boolean mayMeet = effects.has(Effects.Trait.MEETS)
                || (effects.has(Effects.Trait.UNKNOWN_CODE) && !Internals.WATCHED && parallel == null);
        meeting = mayMeet ? code : null;
    }

    private static MethodHandle spread(MethodHandle handle) {
        int count = handle.type().parameterCount();
        return handle.asType(MethodType.genericMethodType(count).changeReturnType(void.class))
                .asSpreader(Object[].class, count);
    }

    static Kernel of(Task task) {
        Object[] operands = operands(task.code(), task.arguments());
        Map<List<Object>, Kernel> variants = KNOWN.get(task.code().getClass());
        List<Object> key = Fact.signature(operands);
        Kernel kernel = variants.get(key);
        if (kernel == null) {
            // Not computed inside the map: loading classes under its lock could deadlock.
            kernel = new Kernel(task, Fact.ofOperands(operands));
            variants.put(key, kernel);
        }
        return kernel;
    }

    private static Object[] operands(Object code, Object[] arguments) {
        Lambda lambda = Lambda.of(code.getClass());
        List<@Nullable Object> operands = new ArrayList<>();
        if (lambda == null) {
            operands.add(code);
        } else {
            lambda.captures().forEach(slot -> operands.add(slot.get(code)));
        }
        Collections.addAll(operands, arguments);
        return operands.toArray();
    }

    private static Object[] operandsOf(Object[] call) {
        return operands(call[0], Arrays.copyOfRange(call, 1, call.length));
    }

    /** Names the task's method. */
    String name() {
        return name;
    }

    /** Adds the arrays that the task may read, may write, and reduces into. */
    void addUses(Task task, Set<Object> reads, Set<Object> writes, Set<Object> reductions) {
        Object[] operands = operands(task.code(), task.arguments());
        for (int k = 0; k < operands.length; k++) {
            List<Object> arrays = ObjectGraph.arraysIn(operands[k]);
            reads.addAll(effects.reads(k) ? arrays : List.of());
            writes.addAll(effects.writes(k) ? arrays : List.of());
        }
        for (Fact reduced : effects.reductions()) {
            reductions.addAll(ObjectGraph.arraysIn(reduced.evaluate(operands)));
        }
    }

    /** Returns the threads that run the task, or {@link Grid#NONE} if it is called once. */
    Grid gridFor(Task task, Grid asked, String taskName) {
        if (asked.dimensions() == 0) {
            return effects.has(Effects.Trait.THREAD_IDS) ? WorkItem.ONE_THREAD : Grid.NONE;
        }
        boolean perThread = effects.has(Effects.Trait.THREAD_IDS)
                || (!effects.has(Effects.Trait.PARALLEL_LOOP)
                        && !ObjectGraph.find(KernelContext.class::isInstance, task.code(), task.arguments())
                                .isEmpty());
        boolean seesGroup = effects.has(Effects.Trait.WORK_GROUP) || effects.has(Effects.Trait.UNKNOWN_CODE);
        return perThread ? WorkGroup.complete(asked, seesGroup, taskName) : Grid.NONE;
    }

    /** Runs the task on the shadows of its arrays. */
    void run(Task task, ObjectGraph shadows, Grid grid) {
        Object[] call = new Object[task.arguments().length + 1];
        call[0] = task.code();
        System.arraycopy(task.arguments(), 0, call, 1, task.arguments().length);
        Object[] shadowed = substitute(call, shadows);
        if (grid.dimensions() > 0) {
            MethodHandle tracked = meeting == null ? null : Tracker.track(meeting);
            MethodHandle copy = tracked == null ? outlined : spread(tracked);
            Workers.run(WorkGroup.count(grid), (from, to) -> runGroups(copy, shadowed, grid, from, to));
        } else if (outlined == null) {
            invoke(direct, shadowed);
        } else {
            invoke(outlined, operandsOf(shadowed));
        }
    }

    private void runGroups(@Nullable MethodHandle copy, Object[] call, Grid grid, long from, long to) throws Throwable {
        WorkGroup group = new WorkGroup(grid);
        ObjectGraph own = new ObjectGraph(object -> object instanceof KernelContext ? group.context : null, false);
        Object[] withContext = substitute(call, own);
        boolean mayWait = effects.has(Effects.Trait.WAITS) || effects.has(Effects.Trait.UNKNOWN_CODE);

        MethodHandle body = copy == null ? direct : copy;
        Object[] values = copy == null ? withContext : operandsOf(withContext);
        group.run(from, to, () -> invoke(body, values), mayWait);
        own.writeBack();
    }

    private static Object[] substitute(Object[] objects, ObjectGraph copier) {
        Object[] images = objects.clone();
        for (int i = 0; i < images.length; i++) {
            if (images[i] != null) {
                images[i] = copier.substitute(images[i]);
            }
        }
        return images;
    }

    private static void invoke(MethodHandle handle, Object[] values) {
        try {
            handle.invokeExact(values);
        } catch (Throwable thrown) {
            throw Internals.rethrow(thrown);
        }
    }
}
