package dev.updraft.fuzz;

import java.lang.reflect.Array;
import java.util.Locale;
import uk.ac.manchester.tornado.api.types.arrays.ByteArray;
import uk.ac.manchester.tornado.api.types.arrays.DoubleArray;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;
import uk.ac.manchester.tornado.api.types.arrays.LongArray;
import uk.ac.manchester.tornado.api.types.arrays.ShortArray;

/** The type of an array's elements. */
enum Element {
    INT(int.class, IntArray.class),
    FLOAT(float.class, FloatArray.class),
    DOUBLE(double.class, DoubleArray.class),
    LONG(long.class, LongArray.class),
    BYTE(byte.class, ByteArray.class),
    SHORT(short.class, ShortArray.class);

    private final Class<?> primitive;
    private final Class<?> offHeap;

    Element(Class<?> primitive, Class<?> offHeap) {
        this.primitive = primitive;
        this.offHeap = offHeap;
    }

    String keyword() {
        return name().toLowerCase(Locale.ROOT);
    }

    boolean isReal() {
        return this == FLOAT || this == DOUBLE;
    }

    String arrayType(boolean onHeap) {
        return onHeap ? keyword() + "[]" : offHeap.getSimpleName();
    }

    /** An array of {@code numbers}, each cast as Java would. */
    Object array(Number[] numbers, boolean onHeap) throws ReflectiveOperationException {
        Object array = Array.newInstance(primitive, numbers.length);
        for (int i = 0; i < numbers.length; i++) {
            switch (this) {
                case INT -> Array.setInt(array, i, numbers[i].intValue());
                case FLOAT -> Array.setFloat(array, i, numbers[i].floatValue());
                case DOUBLE -> Array.setDouble(array, i, numbers[i].doubleValue());
                case LONG -> Array.setLong(array, i, numbers[i].longValue());
                case BYTE -> Array.setByte(array, i, numbers[i].byteValue());
                case SHORT -> Array.setShort(array, i, numbers[i].shortValue());
            }
        }
        return onHeap ? array : offHeap.getMethod("fromArray", array.getClass()).invoke(null, array);
    }

    /** The elements of what {@link #array} made, as a primitive array. */
    Object contents(Object array) throws ReflectiveOperationException {
        return array.getClass().isArray()
                ? array
                : offHeap.getMethod("toHeapArray").invoke(array);
    }
}
