package dev.updraft.spark;

import java.util.Iterator;
import java.util.function.Function;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.function.MapPartitionsFunction;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SQLContext;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.encoders.ExpressionEncoder;
import org.apache.spark.sql.sources.BaseRelation;
import org.apache.spark.sql.sources.TableScan;
import org.apache.spark.sql.types.StructType;

/** A Dataset with a kernel's results, as a table. That is Spark's way to give it rows in its own form, and lazily. */
final class MappedRelation extends BaseRelation implements TableScan {
    private final Dataset<Row> source;
    private final ColumnKernel kernel;

    private MappedRelation(Dataset<Row> source, ColumnKernel kernel) {
        this.source = source;
        this.kernel = kernel;
    }

    /** Fills in the column before the kernel's inputs, which come last. */
    static Dataset<Row> map(Dataset<Row> source, ColumnKernel kernel) {
        if (!source.isStreaming()) {
            return source.sparkSession().baseRelationToDataFrame(new MappedRelation(source, kernel));
        }
        // A stream cannot be scanned, so its rows are converted there and back.
        StructType schema = source.schema();
        ExpressionEncoder<Row> encoder = ExpressionEncoder.apply(schema);
        ExpressionEncoder<Row> bound =
                encoder.resolveAndBind(encoder.resolveAndBind$default$1(), encoder.resolveAndBind$default$2());
        MapPartitionsFunction<Row, Row> mapper = rows -> convert(
                new MappedRows(convert(rows, bound.createSerializer()::apply), schema, Batch.forThisTask(kernel, null)),
                bound.createDeserializer()::apply);
        return source.mapPartitions(mapper, Encoders.row(schema));
    }

    private static <A, B> Iterator<B> convert(Iterator<A> rows, Function<A, B> conversion) {
        return new Iterator<>() {
            @Override
            public boolean hasNext() {
                return rows.hasNext();
            }

            @Override
            public B next() {
                return conversion.apply(rows.next());
            }
        };
    }

    /** Returns a Dataset's rows as Spark holds them. */
    static JavaRDD<InternalRow> rowsOf(Dataset<?> data) {
        return data.queryExecution().toRdd().toJavaRDD();
    }

    @Override
    public SQLContext sqlContext() {
        return source.sparkSession().sqlContext();
    }

    @Override
    public StructType schema() {
        return source.schema();
    }

    @Override
    public boolean needConversion() {
        return false;
    }

    @Override
    @SuppressWarnings("unchecked") // With no conversion, Spark takes these for internal rows.
    public RDD<Row> buildScan() {
        // The function is sent to executors, so it must not refer to this object. A new plan sees the present data.
        StructType schema = schema();
        ColumnKernel sent = kernel;
        RDD<?> rows = rowsOf(source.select(source.col("*")))
                .mapPartitions(partition -> new MappedRows(partition, schema, Batch.forThisTask(sent, null)))
                .rdd();
        return (RDD<Row>) rows;
    }
}
