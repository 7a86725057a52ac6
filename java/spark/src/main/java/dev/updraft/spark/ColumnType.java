package dev.updraft.spark;

import dev.updraft.memory.Elements;
import java.util.Arrays;
import java.util.function.IntFunction;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import uk.ac.manchester.tornado.api.types.arrays.ByteArray;
import uk.ac.manchester.tornado.api.types.arrays.DoubleArray;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;
import uk.ac.manchester.tornado.api.types.arrays.LongArray;
import uk.ac.manchester.tornado.api.types.arrays.ShortArray;
import uk.ac.manchester.tornado.api.types.arrays.TornadoNativeArray;

/** A type of column, and the array that a kernel sees it as. */
@SuppressWarnings("ImmutableEnumChecker") // Spark's types and constructor references have no state.
enum ColumnType {
    BYTE(DataTypes.ByteType, Byte.class, ByteArray.class, ByteArray::new),
    SHORT(DataTypes.ShortType, Short.class, ShortArray.class, ShortArray::new),
    INT(DataTypes.IntegerType, Integer.class, IntArray.class, IntArray::new),
    LONG(DataTypes.LongType, Long.class, LongArray.class, LongArray::new),
    FLOAT(DataTypes.FloatType, Float.class, FloatArray.class, FloatArray::new),
    DOUBLE(DataTypes.DoubleType, Double.class, DoubleArray.class, DoubleArray::new);

    final DataType sqlType;
    final Class<? extends Number> boxed;
    final Class<?> arrayClass;
    private final IntFunction<TornadoNativeArray> constructor;

    ColumnType(
            DataType sqlType,
            Class<? extends Number> boxed,
            Class<?> arrayClass,
            IntFunction<TornadoNativeArray> constructor) {
        this.sqlType = sqlType;
        this.boxed = boxed;
        this.arrayClass = arrayClass;
        this.constructor = constructor;
    }

    static ColumnType ofParameter(Class<?> parameter) {
        return Arrays.stream(values())
                .filter(type -> type.arrayClass == parameter)
                .findFirst()
                .orElseThrow(() -> new IllegalArgumentException("A column cannot be passed as " + parameter.getName()
                        + ". Use ByteArray, ShortArray, IntArray, LongArray, FloatArray or DoubleArray, and capture"
                        + " other values in a lambda."));
    }

    TornadoNativeArray allocate(int length) {
        return constructor.apply(length);
    }

    void set(TornadoNativeArray array, int index, Number value) {
        Elements elements = array.elements();
        switch (this) {
            case BYTE -> elements.setByte(index, value.byteValue());
            case SHORT -> elements.setShort(index, value.shortValue());
            case INT -> elements.setInt(index, value.intValue());
            case LONG -> elements.setLong(index, value.longValue());
            case FLOAT -> elements.setFloat(index, value.floatValue());
            case DOUBLE -> elements.setDouble(index, value.doubleValue());
        }
    }

    Number get(TornadoNativeArray array, int index) {
        Elements elements = array.elements();
        return switch (this) {
            case BYTE -> elements.getByte(index);
            case SHORT -> elements.getShort(index);
            case INT -> elements.getInt(index);
            case LONG -> elements.getLong(index);
            case FLOAT -> elements.getFloat(index);
            case DOUBLE -> elements.getDouble(index);
        };
    }

    void load(InternalRow row, int column, TornadoNativeArray array, int index) {
        Elements elements = array.elements();
        switch (this) {
            case BYTE -> elements.setByte(index, row.getByte(column));
            case SHORT -> elements.setShort(index, row.getShort(column));
            case INT -> elements.setInt(index, row.getInt(column));
            case LONG -> elements.setLong(index, row.getLong(column));
            case FLOAT -> elements.setFloat(index, row.getFloat(column));
            case DOUBLE -> elements.setDouble(index, row.getDouble(column));
        }
    }

    void store(TornadoNativeArray array, int index, InternalRow row, int column) {
        Elements elements = array.elements();
        switch (this) {
            case BYTE -> row.setByte(column, elements.getByte(index));
            case SHORT -> row.setShort(column, elements.getShort(index));
            case INT -> row.setInt(column, elements.getInt(index));
            case LONG -> row.setLong(column, elements.getLong(index));
            case FLOAT -> row.setFloat(column, elements.getFloat(index));
            case DOUBLE -> row.setDouble(column, elements.getDouble(index));
        }
    }
}
