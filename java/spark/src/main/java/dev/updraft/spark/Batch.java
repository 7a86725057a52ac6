package dev.updraft.spark;

import dev.updraft.Bindings;
import dev.updraft.memory.Elements;
import java.lang.foreign.MemorySegment;
import java.util.Iterator;
import java.util.function.Consumer;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.Row;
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

    /** Runs the kernel on the next rows, whose inputs start at column {@code first}, and shows each to {@code seen}. */
    void run(Iterator<Row> rows, int first, Consumer<Row> seen) {
        int size = 0;
        for (int taken = 0; taken < kernel.batchRows && rows.hasNext(); taken++) {
            Row row = rows.next();
            seen.accept(row);
            if (hasAllInputs(row, first)) {
                for (int i = 0; i < inputs(); i++) {
                    kernel.types.get(i).set(arrays[i], size, (Number) row.get(first + i));
                }
                size++;
            }
        }
        if (identity == null) {
            result.getSegment().fill((byte) 0);
        } else {
            kernel.resultType().set(result, 0, identity);
        }
        if (size == kernel.batchRows) {
            plan.execute();
        } else if (size > 0) {
            plan.execute(firstRows(size));
        }
    }

    boolean hasAllInputs(Row row, int first) {
        for (int i = 0; i < inputs(); i++) {
            if (row.isNullAt(first + i)) {
                return false;
            }
        }
        return true;
    }

    Number result(int index) {
        return kernel.resultType().get(result, index);
    }

    private int inputs() {
        return arrays.length - 1;
    }

    /** Stands shorter views in for the arrays that have an element for each row. */
    private Bindings firstRows(int size) {
        Bindings bindings = Bindings.NONE;
        for (int i = 0; i < (identity == null ? arrays.length : inputs()); i++) {
            TornadoNativeArray array = arrays[i];
            MemorySegment used = array.getSegment().asSlice(0, (long) size * array.getElementSize());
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
