package dev.updraft.spark;

import java.util.Arrays;
import java.util.Iterator;
import java.util.NoSuchElementException;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.unsafe.Platform;

/**
 * The rows of a partition, each with its result filled in. They stay in Spark's binary form, so no value is boxed. One
 * batch is in memory at a time, and as with Spark's own iterators, a row is valid until the next is asked for.
 */
final class MappedRows implements Iterator<InternalRow> {
    /** A batch of wide rows ends early. */
    private static final int MAX_BYTES = 64 << 20;

    private final Iterator<InternalRow> source;
    private final Batch batch;
    private final int resultColumn;
    private final UnsafeProjection toBinary;
    private final UnsafeRow current;

    /** The waiting rows, end to end. */
    private byte[] bytes = new byte[0];

    /** Where each of them starts, and then where the last one ends. */
    private int[] starts = new int[1];

    private int waiting;
    private int nextRow;
    private int nextResult;

    /** In the rows of the source, the result's column is null, and the inputs follow it. */
    MappedRows(Iterator<InternalRow> source, StructType schema, Batch batch) {
        this.source = source;
        this.batch = batch;
        resultColumn = schema.size() - batch.inputs() - 1;
        toBinary = UnsafeProjection.create(schema);
        current = new UnsafeRow(schema.size());
    }

    @Override
    public boolean hasNext() {
        return nextRow < waiting || source.hasNext();
    }

    @Override
    public InternalRow next() {
        if (!hasNext()) {
            throw new NoSuchElementException();
        }
        if (nextRow == waiting) {
            runBatch();
        }
        current.pointTo(bytes, Platform.BYTE_ARRAY_OFFSET + starts[nextRow], starts[nextRow + 1] - starts[nextRow]);
        nextRow++;
        if (batch.hasAllInputs(current, resultColumn + 1)) {
            batch.storeResult(nextResult++, current, resultColumn);
        }
        return current;
    }

    private void runBatch() {
        waiting = 0;
        nextRow = 0;
        nextResult = 0;
        while (waiting < batch.capacity() && starts[waiting] < MAX_BYTES && source.hasNext()) {
            InternalRow row = source.next();
            batch.add(row, resultColumn + 1);
            keep(row instanceof UnsafeRow binary ? binary : toBinary.apply(row));
        }
        batch.run();
    }

    private void keep(UnsafeRow row) {
        int end = starts[waiting] + row.getSizeInBytes();
        if (end > bytes.length) {
            bytes = Arrays.copyOf(bytes, Math.max(end, 2 * bytes.length));
        }
        if (waiting + 1 == starts.length) {
            starts = Arrays.copyOf(starts, 2 * starts.length);
        }
        row.writeToMemory(bytes, Platform.BYTE_ARRAY_OFFSET + starts[waiting]);
        starts[++waiting] = end;
    }
}
