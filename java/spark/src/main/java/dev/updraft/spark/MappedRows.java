package dev.updraft.spark;

import java.util.ArrayDeque;
import java.util.Iterator;
import java.util.Queue;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;

/** The rows of a partition, each with its result in place of its inputs. One batch is in memory at a time. */
final class MappedRows implements Iterator<Row> {
    private final Iterator<Row> source;
    private final Batch batch;
    private final int kept;
    private final Queue<Row> waiting = new ArrayDeque<>();
    private int nextResult;

    /** The first {@code kept} columns of the source pass through, and the rest are the inputs. */
    MappedRows(Iterator<Row> source, Batch batch, int kept) {
        this.source = source;
        this.batch = batch;
        this.kept = kept;
    }

    @Override
    public boolean hasNext() {
        return !waiting.isEmpty() || source.hasNext();
    }

    @Override
    public Row next() {
        if (waiting.isEmpty()) {
            batch.run(source, kept, waiting::add);
            nextResult = 0;
        }
        Row row = waiting.remove();
        Object[] values = new Object[kept + 1];
        for (int i = 0; i < kept; i++) {
            values[i] = row.get(i);
        }
        if (batch.hasAllInputs(row, kept)) {
            values[kept] = batch.result(nextResult++);
        }
        return RowFactory.create(values);
    }
}
