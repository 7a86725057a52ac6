package workloads;

import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;
import yardstick.Check;
import yardstick.Inputs;
import yardstick.Size;
import yardstick.Tolerance;

/** A sparse matrix in compressed rows times a vector. Rows have 32 to 96 entries, near the diagonal. */
public final class Spmv extends Bounded {
    private static final int MEAN_LENGTH = 64;

    private final int rows;
    private final IntArray starts;
    private final IntArray columns;
    private final FloatArray values;
    private final FloatArray x;
    private final FloatArray y;

    Spmv(Size size) {
        rows = size.pick(1 << 13, 100_003, 1 << 19);
        starts = input(new IntArray(rows + 1));
        columns = input(new IntArray(rows * MEAN_LENGTH));
        values = input(new FloatArray(rows * MEAN_LENGTH));
        x = input(new FloatArray(rows));
        y = output(new FloatArray(rows));
    }

    public static void multiply(IntArray starts, IntArray columns, FloatArray values, FloatArray x, FloatArray y) {
        for (@Parallel int row = 0; row < y.getSize(); row++) {
            float sum = 0;
            for (int entry = starts.get(row); entry < starts.get(row + 1); entry++) {
                sum += values.get(entry) * x.get(columns.get(entry));
            }
            y.set(row, sum);
        }
    }

    @Override
    protected void fill(Inputs random) {
        for (int row = 1; row < rows; row++) {
            starts.set(row, row * MEAN_LENGTH + random.nextInt(-16, 17));
        }
        starts.set(0, 0);
        starts.set(rows, rows * MEAN_LENGTH);
        for (int row = 0; row < rows; row++) {
            int column = row - 2 * MEAN_LENGTH;
            for (int entry = starts.get(row); entry < starts.get(row + 1); entry++) {
                column += random.nextInt(1, 5);
                columns.set(entry, Math.floorMod(column, rows));
            }
        }
        random.uniform(values, -1, 1);
        random.uniform(x, -1, 1);
    }

    @Override
    protected void addTasks(TaskGraph graph) {
        graph.task("multiply", Spmv::multiply, starts, columns, values, x, y);
    }

    @Override
    Cost cost() {
        return new Cost(8.0 * values.getSize() + 12.0 * rows, 2.0 * values.getSize(), Unit.FLOAT);
    }

    @Override
    protected void check(Check check) {
        check.array(
                y::get,
                rows,
                Tolerance.absolute(1e-4),
                row -> IntStream.range(starts.get(row), starts.get(row + 1))
                        .mapToDouble(entry -> (double) values.get(entry) * x.get(columns.get(entry)))
                        .sum());
    }
}
