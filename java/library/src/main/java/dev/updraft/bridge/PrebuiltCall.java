package dev.updraft.bridge;

import dev.updraft.engine.Task;
import dev.updraft.memory.Segments;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.KernelContext;
import uk.ac.manchester.tornado.api.common.Access;
import uk.ac.manchester.tornado.api.exceptions.TornadoRuntimeException;

/** The arguments of a prebuilt task, sorted into the scalars and arrays that the native library takes. */
final class PrebuiltCall {
    // The kind of a scalar is its size in bytes.
    private static final int CONTEXT = -1;
    private static final int READ_ARRAY = -2;
    private static final int WRITTEN_ARRAY = -3;
    private static final int COUNTER = -4;

    private final String[] names;
    private final int[] atomics;
    private final int[] kinds;
    private final long[] scalars;
    private final List<Object> arrays = new ArrayList<>();
    private int scalarCount;

    PrebuiltCall(String graph, Task task, Task.Prebuilt prebuilt) {
        names = new String[] {graph, task.name(), prebuilt.entryPoint(), prebuilt.file()};
        atomics = prebuilt.atomics();
        kinds = new int[task.arguments().length];
        scalars = new long[kinds.length];
        for (int index = 0; index < kinds.length; index++) {
            kinds[index] = add(task.arguments()[index], prebuilt.access()[index]);
        }
    }

    void bind(long handle, int graph, int task) {
        long[] bits = Arrays.copyOf(scalars, scalarCount);
        Native.bindPrebuilt(
                handle, graph, task, names, kinds, bits, arrays.toArray(), atomics, (int) Segments.HEADER_BYTES);
    }

    private int add(@Nullable Object argument, Access access) {
        return switch (argument) {
            case null -> throw new TornadoRuntimeException("The prebuilt task " + names[1] + " has a null argument");
            case KernelContext _ -> CONTEXT;
            case Boolean value -> addScalar(value ? 1 : 0, Byte.BYTES);
            case Byte value -> addScalar(Byte.toUnsignedLong(value), Byte.BYTES);
            case Short value -> addScalar(Short.toUnsignedLong(value), Short.BYTES);
            case Character value -> addScalar(value, Character.BYTES);
            case Integer value -> addScalar(Integer.toUnsignedLong(value), Integer.BYTES);
            case Long value -> addScalar(value, Long.BYTES);
            case Float value -> addScalar(Integer.toUnsignedLong(Float.floatToRawIntBits(value)), Float.BYTES);
            case Double value -> addScalar(Double.doubleToRawLongBits(value), Double.BYTES);
            case AtomicInteger counter -> addArray(counter, COUNTER);
            default -> addArray(Reach.array(argument), access == Access.READ_ONLY ? READ_ARRAY : WRITTEN_ARRAY);
        };
    }

    private int addScalar(long bits, int bytes) {
        scalars[scalarCount++] = bits;
        return bytes;
    }

    private int addArray(Object array, int kind) {
        arrays.add(array);
        return kind;
    }
}
