package dev.updraft.spark;

import java.io.Serializable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.expressions.Cast;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;

/**
 * A kernel that is applied to the columns of a Dataset, a batch of rows at a time, on each executor's device.
 *
 * {@snippet :
 * Dataset<Row> priced = ColumnKernel.of(Pricing::call).map(options, "price", "spot", "strike");
 * double total = ColumnKernel.of(Pricing::sum).reduce(priced, 0.0, Double::sum, "price");
 * }
 *
 * <p>The kernel takes an off-heap array for each input column and one for its result. An array's size is the number of
 * rows in the batch. Rows with a null input are not in it. Instances are immutable.
 */
public final class ColumnKernel implements Serializable {
    private static final long serialVersionUID = 1;
    private static final int DEFAULT_BATCH_ROWS = 1 << 16;
    private static final String INPUT = "updraft input ";

    final Serializable code;
    final List<ColumnType> types;
    final int batchRows;

    private ColumnKernel(Serializable code, int batchRows) {
        this.code = code;
        this.types =
                Kernels.parameters(code).stream().map(ColumnType::ofParameter).toList();
        this.batchRows = batchRows;
    }

    /** Joins the results of two batches. */
    @FunctionalInterface
    public interface Combiner<T> extends Serializable {
        /** Returns the result for the rows of {@code earlier} and then those of {@code later}. */
        T combine(T earlier, T later);
    }

    /** Takes a kernel with one input. */
    public static <A, R> ColumnKernel of(Kernels.Kernel1<A, R> code) {
        return new ColumnKernel(code, DEFAULT_BATCH_ROWS);
    }

    /** Takes a kernel with two inputs. */
    public static <A, B, R> ColumnKernel of(Kernels.Kernel2<A, B, R> code) {
        return new ColumnKernel(code, DEFAULT_BATCH_ROWS);
    }

    /** Takes a kernel with three inputs. */
    public static <A, B, C, R> ColumnKernel of(Kernels.Kernel3<A, B, C, R> code) {
        return new ColumnKernel(code, DEFAULT_BATCH_ROWS);
    }

    /** Takes a kernel with four inputs. */
    public static <A, B, C, D, R> ColumnKernel of(Kernels.Kernel4<A, B, C, D, R> code) {
        return new ColumnKernel(code, DEFAULT_BATCH_ROWS);
    }

    /** Takes a kernel with five inputs. */
    public static <A, B, C, D, E, R> ColumnKernel of(Kernels.Kernel5<A, B, C, D, E, R> code) {
        return new ColumnKernel(code, DEFAULT_BATCH_ROWS);
    }

    /** Returns this kernel with at most {@code rows} rows in a batch. The default is 65536. */
    public ColumnKernel withBatchRows(int rows) {
        if (rows < 1) {
            throw new IllegalArgumentException("A batch needs at least one row, not " + rows);
        }
        return new ColumnKernel(code, rows);
    }

    /**
     * Returns {@code data} with one more column, which holds the element of the kernel's result for each row, or null
     * where an input is null. The result array starts as zeros.
     *
     * @throws IllegalArgumentException if {@code result} exists already, or an input does not fit its parameter
     */
    public Dataset<Row> map(Dataset<?> data, String result, String... inputs) {
        if (Arrays.stream(data.columns()).anyMatch(result::equalsIgnoreCase)) {
            throw new IllegalArgumentException("The Dataset already has a column named " + result);
        }
        var columns = new ArrayList<>(List.of(
                data.col("*"), functions.lit(null).cast(resultType().sqlType).as(result)));
        columns.addAll(inputColumns(data, inputs));
        return MappedRelation.map(data.select(columns.toArray(Column[]::new)), this)
                .drop(IntStream.range(0, inputs.length).mapToObj(i -> INPUT + i).toArray(String[]::new));
    }

    /**
     * Reduces the rows that have no null input. The kernel's last parameter is a {@code @Reduce} array of one element,
     * which starts each batch as {@code identity}. Results are combined in the order of the rows, so the answer does not
     * depend on which tasks were retried.
     *
     * @throws IllegalArgumentException if {@code identity} or an input does not fit its parameter
     */
    public <T extends Number> T reduce(Dataset<?> data, T identity, Combiner<T> combiner, String... inputs) {
        if (!resultType().boxed.isInstance(identity)) {
            throw new IllegalArgumentException(
                    "The kernel's result has the type " + resultType().boxed.getSimpleName() + ", but the identity "
                            + identity + " has the type " + identity.getClass().getSimpleName());
        }
        List<T> partials = MappedRelation.rowsOf(
                        data.select(inputColumns(data, inputs).toArray(Column[]::new)))
                .mapPartitions(rows -> {
                    Batch batch = Batch.forThisTask(this, identity);
                    T total = identity;
                    while (rows.hasNext()) {

                        @SuppressWarnings("unchecked") // The identity has the result's class.
                        T partial = (T) batch.reduce(rows);
                        total = combiner.combine(total, partial);
                    }
                    return List.of(total).iterator();
                })
                .collect();
        return partials.stream().reduce(identity, combiner::combine);
    }

    ColumnType resultType() {
        return types.getLast();
    }

    private List<Column> inputColumns(Dataset<?> data, String[] inputs) {
        if (inputs.length != types.size() - 1) {
            throw new IllegalArgumentException(
                    "The kernel takes " + (types.size() - 1) + " input columns, not " + Arrays.toString(inputs));
        }
        return IntStream.range(0, inputs.length)
                .mapToObj(i -> inputColumn(data, inputs[i], types.get(i)).as(INPUT + i))
                .toList();
    }

    private static Column inputColumn(Dataset<?> data, String name, ColumnType type) {
        Column column = data.col(name);
        DataType actual = data.select(column).schema().fields()[0].dataType();
        boolean isLong = actual.equals(DataTypes.LongType);
        if (!Cast.canUpCast(actual, type.sqlType) || (isLong && type == ColumnType.FLOAT)) {
            throw new IllegalArgumentException("Column " + name + " is " + actual.simpleString() + ", which a "
                    + type.arrayClass.getSimpleName() + " cannot hold. Cast it first.");
        }
        Column widened = column.cast(type.sqlType);
        // Spark calls these two casts safe as well, but they round large values.
        if (isLong ? type != ColumnType.DOUBLE : !(actual.equals(DataTypes.IntegerType) && type == ColumnType.FLOAT)) {
            return widened;
        }
        Column complaint = functions.concat(
                functions.lit("A " + type.arrayClass.getSimpleName() + " cannot hold this value of column " + name
                        + " exactly, so cast the column first: "),
                column.cast(DataTypes.StringType));
        return functions
                .when(widened.try_cast(actual).eqNullSafe(column), widened)
                .otherwise(functions.raise_error(complaint));
    }
}
