package yardstick;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.OptionalDouble;
import uk.ac.manchester.tornado.api.GridScheduler;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;

/**
 * One benchmark. The constructor allocates the arrays and gives each its role.
 * Executing a workload again must give the same outputs.
 */
public abstract class Workload {
    final List<Object> inputs = new ArrayList<>();
    final List<Object> outputs = new ArrayList<>();
    final List<Object> intermediates = new ArrayList<>();
    final List<FloatArray> reductions = new ArrayList<>();

    /** Gives the inputs their values. */
    protected abstract void fill(Inputs random);

    protected abstract void addTasks(TaskGraph graph);

    /** The thread grid, for a workload with a KernelContext task. */
    protected Optional<GridScheduler> grid(String graphName) {
        return Optional.empty();
    }

    /** The same work as a user without a GPU would write it. Only the returned code is timed. */
    protected abstract Runnable onJvm(Heap heap);

    /** Compares the outputs with a plain Java reference. */
    protected abstract void check(Check check);

    /** The least time in microseconds that an H100 could take, for a workload that states one. */
    protected OptionalDouble bound() {
        return OptionalDouble.empty();
    }

    protected final <T> T input(T array) {
        inputs.add(array);
        return array;
    }

    protected final <T> T output(T array) {
        outputs.add(array);
        return array;
    }

    /** An array passed from task to task that the host never reads. */
    protected final <T> T intermediate(T array) {
        intermediates.add(array);
        return array;
    }

    /**
     * The result of a {@code @Reduce} task whose neutral element is zero. TornadoVM takes the neutral element
     * from the host's copy and cannot fetch the result on demand, so it is zeroed rather than poisoned,
     * and copied back on every execution in both modes.
     */
    protected final FloatArray reduction() {
        FloatArray result = new FloatArray(1);
        reductions.add(result);
        return result;
    }

    /** An array that is both an input and an output keeps the values that {@link #fill} gave it. */
    final void poisonOutputs() {
        outputs.stream().filter(array -> !inputs.contains(array)).forEach(Poison::apply);
        reductions.forEach(result -> result.init(0));
    }
}
