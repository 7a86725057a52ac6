package dev.updraft.spark;

import dev.updraft.Bindings;
import dev.updraft.DeviceLostException;
import dev.updraft.memory.Elements;
import java.lang.foreign.MemorySegment;
import java.util.Iterator;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.util.TaskCompletionListener;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;
import uk.ac.manchester.tornado.api.exceptions.TornadoExecutionPlanException;
import uk.ac.manchester.tornado.api.types.arrays.TornadoNativeArray;

/**
 * The arrays and the plan through which one Spark task sends its rows. Equal tasks share compiled code, so an executor
 * compiles a kernel once however many plans it opens.
 */
final class Batch {
    private final ColumnKernel kernel;
    private final @Nullable Number identity;
    private final TornadoNativeArray[] arrays;
    private final TornadoNativeArray result;
    private final TornadoExecutionPlan plan;
    private int size;

    private Batch(ColumnKernel kernel, @Nullable Number identity) {
        this.kernel = kernel;
        this.identity = identity;
        this.result = kernel.resultType().allocate(identity == null ? kernel.batchRows : 1);
        this.arrays = new TornadoNativeArray[kernel.types.size()];
        for (int i = 0; i < inputs(); i++) {
            arrays[i] = kernel.types.get(i).allocate(kernel.batchRows);
        }
        arrays[inputs()] = result;
        TaskGraph graph = new TaskGraph("spark").transferToDevice(DataTransferMode.EVERY_EXECUTION, (Object[]) arrays);
        Kernels.addTask(graph, "batch", kernel.code, arrays).transferToHost(DataTransferMode.EVERY_EXECUTION, result);
        this.plan = new TornadoExecutionPlan(graph.snapshot());
    }

    /** Opens one on the running task's device, until that task ends. A reduction has an identity, and a map none. */
    static Batch forThisTask(ColumnKernel kernel, @Nullable Number identity) {
        TaskContext task = TaskContext.get();
        var batch = new Batch(kernel, identity);
        task.addTaskCompletionListener((TaskCompletionListener) _ -> batch.close());
        AssignedDevice.of(task).ifPresent(batch.plan::withDevice);
        return batch;
    }

    int capacity() {
        return kernel.batchRows;
    }

    /** Takes the inputs of a row, which start at column {@code first}, unless one is null. */
    void add(InternalRow row, int first) {
        if (hasAllInputs(row, first)) {
            for (int i = 0; i < inputs(); i++) {
                kernel.types.get(i).load(row, first + i, arrays[i], size);
            }
            size++;
        }
    }

    /** Fills the batch of a reduction from rows that hold only inputs, and returns its result. */
    Number reduce(Iterator<InternalRow> rows) {
        for (int taken = 0; taken < capacity() && rows.hasNext(); taken++) {
            add(rows.next(), 0);
        }
        run();
        return kernel.resultType().get(result, 0);
    }

    /** Runs the kernel on the rows that were added since it last ran. */
    void run() {
        if (identity == null) {
            result.getSegment().fill((byte) 0);
        } else {
            kernel.resultType().set(result, 0, identity);
        }
        try {
            if (size > 0) {
                plan.execute(size == capacity() ? Bindings.NONE : firstRows(size));
            }
        } catch (DeviceLostException lost) {
            if (!SparkEnv.get().executorId().equals("driver")) {
                endExecutor(lost);
            }
            throw lost;
        }
        size = 0;
    }

    /** If the task only failed, even fatally, Spark would hand its retry to this executor, which would fail that too. */
    @SuppressWarnings("SystemExitOutsideMain") // The process is Spark's to replace.
    private static void endExecutor(DeviceLostException lost) {
        System.err.println("[Updraft] This executor ends, so that its tasks run elsewhere. " + lost.getMessage());
        System.exit(1);
    }

    boolean hasAllInputs(InternalRow row, int first) {
        for (int i = 0; i < inputs(); i++) {
            if (row.isNullAt(first + i)) {
                return false;
            }
        }
        return true;
    }

    void storeResult(int index, InternalRow row, int column) {
        kernel.resultType().store(result, index, row, column);
    }

    int inputs() {
        return arrays.length - 1;
    }

    /** Stands shorter views in for the arrays that have an element for each row. */
    private Bindings firstRows(int rows) {
        Bindings bindings = Bindings.NONE;
        for (int i = 0; i < (identity == null ? arrays.length : inputs()); i++) {
            TornadoNativeArray array = arrays[i];
            MemorySegment used = array.getSegment().asSlice(0, (long) rows * array.getElementSize());
            bindings = bindings.and(
                    array, array.withElements(Elements.view(array.elements().type(), used)));
        }
        return bindings;
    }

    private void close() {
        try {
            plan.close();
        } catch (TornadoExecutionPlanException e) {
            throw new IllegalStateException(e);
        }
    }
}
