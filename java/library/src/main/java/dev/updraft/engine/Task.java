package dev.updraft.engine;

import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.KernelContext;
import uk.ac.manchester.tornado.api.common.Access;
import uk.ac.manchester.tornado.api.tile.TileContext;

/**
 * One task of a graph. Its arrays are never modified.
 *
 * @param name the user's name for the task, without the graph's
 * @param code an instance of {@code TornadoFunctions.TaskN} with N the number of arguments, whose method is
 *     {@code void apply(Object, ...)}; or a {@link Prebuilt}
 * @param arguments the arguments, with scalars boxed; any may be null
 * @param routine the call into a vendor's library that may replace it, if it is a library task
 */
@SuppressWarnings("ArrayRecordComponent") // Read through JNI, and holds nulls.
public record Task(
        String name,
        Object code,
        Object[] arguments,
        @Nullable Routine routine) {

    /** Creates a task that always runs its own code. */
    public Task(String name, Object code, Object[] arguments) {
        this(name, code, arguments, null);
    }

    /**
     * A kernel that the user compiled. It takes its size from the task's grid.
     *
     * @param entryPoint the kernel's name in the file
     * @param file the path of a {@code .spv}, {@code .cl}, {@code .ptx} or {@code .cu} file
     * @param access how the kernel uses each argument
     * @param atomics the first values of the kernel's atomic counters; may be empty
     */
    public record Prebuilt(String entryPoint, String file, Access[] access, int[] atomics) {}

    /** Tells whether an object stands for a thread's or a block's place in the grid. */
    public static boolean isContext(@Nullable Object object) {
        return object instanceof KernelContext || object instanceof TileContext;
    }

    /** Tells whether an object is a boxed primitive. */
    public static boolean isScalar(@Nullable Object object) {
        return object instanceof Integer
                || object instanceof Float
                || object instanceof Long
                || object instanceof Double
                || object instanceof Short
                || object instanceof Byte
                || object instanceof Character
                || object instanceof Boolean;
    }
}
