package dev.updraft.bridge;

import dev.updraft.DeviceLostException;
import dev.updraft.config.Flags;
import dev.updraft.engine.Log;
import dev.updraft.engine.Stop;
import dev.updraft.jvm.DroppedValues;
import dev.updraft.memory.Elements;
import dev.updraft.memory.Segments;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.reflect.Array;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.exceptions.TornadoBailoutRuntimeException;
import uk.ac.manchester.tornado.api.exceptions.TornadoDeviceFP64NotSupported;
import uk.ac.manchester.tornado.api.exceptions.TornadoMemoryException;
import uk.ac.manchester.tornado.api.exceptions.TornadoOutOfMemoryException;
import uk.ac.manchester.tornado.api.exceptions.TornadoRuntimeException;

/** What the native library asks of Java. It finds these methods by name. */
final class Callbacks {
    private static final long OWNED = 0;
    private static final long BORROWED = 1;
    private static final long MOVABLE = 2;
    private static final long FIELD = 3;

    /** Memory in such a scope is freed only once it is unreachable. */
    private static final Class<?> AUTOMATIC_SCOPE = Arena.ofAuto().scope().getClass();

    private Callbacks() {}

    /**
     * Describes a primitive array, an {@link Elements} or an {@link AtomicInteger}.
     *
     * @return its kind of memory, address, length, element size and header size, and 1 if it is writable
     */
    static long[] describe(Object array) {
        if (array instanceof Elements elements) {
            MemorySegment segment = elements.segment();
            return new long[] {
                segment.scope().getClass() == AUTOMATIC_SCOPE && !segment.isMapped() ? OWNED : BORROWED,
                elements.address(),
                elements.length(),
                Elements.sizeOf(elements.type()),
                Segments.HEADER_BYTES,
                segment.isReadOnly() ? 0 : 1
            };
        }
        if (array instanceof AtomicInteger) {
            return new long[] {FIELD, 0, 1, Integer.BYTES, 0, 1};
        }
        char type = array.getClass().getName().charAt(1);
        return new long[] {MOVABLE, 0, Array.getLength(array), type == 'Z' ? 1 : Elements.sizeOf(type), 0, 1};
    }

    /** Fills {@code to} from an {@link Elements} that the library must not touch itself, or from a counter. */
    static void read(Object array, long offset, ByteBuffer to) {
        if (array instanceof Elements elements) {
            MemorySegment rest = elements.segment().asSlice(offset);
            Copies.copy(rest.asSlice(0, to.capacity()), MemorySegment.ofBuffer(to), rest.byteSize() == to.capacity());
        } else {
            to.order(ByteOrder.nativeOrder()).putInt(((AtomicInteger) array).get());
        }
    }

    /** The reverse of {@link #read}. */
    static void write(Object array, long offset, ByteBuffer from) {
        if (array instanceof Elements elements) {
            MemorySegment rest = elements.segment().asSlice(offset);
            Copies.copy(
                    MemorySegment.ofBuffer(from), rest.asSlice(0, from.capacity()), rest.byteSize() == from.capacity());
        } else {
            ((AtomicInteger) array).set(from.order(ByteOrder.nativeOrder()).getInt());
        }
    }

    /** Writes the elements that differ between the buffers to an array that the library must not touch itself. */
    static void merge(Object array, long offset, ByteBuffer before, ByteBuffer after) {
        int size = (int) describe(array)[3];
        for (int start = 0, end = 0; start < after.capacity(); start = end + size) {
            for (end = start; end < after.capacity() && differ(before, after, end, size); ) {
                end += size;
            }
            if (end > start) {
                write(array, offset + start, after.slice(start, end - start));
            }
        }
    }

    private static boolean differ(ByteBuffer a, ByteBuffer b, int start, int bytes) {
        for (int at = start; at < start + bytes; at++) {
            if (a.get(at) != b.get(at)) {
                return true;
            }
        }
        return false;
    }

    /** Returns the array in which the writes to each element are counted. It is empty if they cannot be. */
    static int[] countWrites(Object array) {
        return array instanceof Elements elements ? elements.countWrites() : new int[0];
    }

    /** See {@link Reach#members}. */
    static Object[] reachable(@Nullable Object object) {
        return Reach.members(object);
    }

    static void print(String text) {
        System.out.print(text);
    }

    /** Prints a kernel's code, or appends it to the file that the user named. */
    static void printKernel(String code) {
        String file = Flags.path("tornado.print.kernel.dir");
        try {
            if (file == null) {
                print(code);
            } else {
                Files.writeString(Path.of(file), code, StandardOpenOption.CREATE, StandardOpenOption.APPEND);
            }
        } catch (IOException | InvalidPathException e) {
            throw new TornadoRuntimeException("Cannot write to the file -Dtornado.print.kernel.dir=" + file + ": " + e);
        }
    }

    static void collectGarbage() {
        NativeSession.freeUnreachable();
    }

    static boolean mustStop() {
        return Stop.isWanted();
    }

    static void writesNothing(Object code) {
        DroppedValues.check(code);
    }

    static void notice(String line) {
        Log.notice(line);
    }

    /** The exception for a failure that is not a kernel's own. */
    static Throwable failure(int kind, String message) {
        return switch (kind) {
            case 0 -> new TornadoBailoutRuntimeException(message);
            case 1 -> new TornadoDeviceFP64NotSupported(message);
            case 2 -> new TornadoMemoryException(message);
            case 3 -> new TornadoOutOfMemoryException(message);
            case 4 -> {
                NativeEngine.noteLoss();
                yield new DeviceLostException(message);
            }
            case 5 -> new Stop.Signal();
            default -> new TornadoRuntimeException(message);
        };
    }

    /** See {@link KernelExceptions#rebuild}. */
    static Throwable kernelException(Object code, String type, @Nullable String message, String[] names, long[] lines) {
        return KernelExceptions.rebuild(code, type, message, names, lines);
    }

    /** See {@link KernelExceptions#message}. */
    static String kernelText(@Nullable String[] texts, long[] numbers) {
        return KernelExceptions.message(texts, numbers);
    }

    /** See {@link KernelExceptions#fieldValue}. */
    static @Nullable Object kernelField(Throwable exception, String descriptor, String text) {
        return KernelExceptions.fieldValue(exception, descriptor, text);
    }

    /** The module of a class, as the JVM's messages name it. They leave out the version of the JDK's own. */
    static String moduleOf(Class<?> type) {
        Module module = type.getModule();
        if (!module.isNamed()) {
            return "unnamed module";
        }
        boolean isJdks =
                module.getName().startsWith("java.") || module.getName().startsWith("jdk.");
        return "module " + (isJdks ? module.getName() : module.getDescriptor().toNameAndVersion());
    }

    /** See {@link Views#of}. */
    static @Nullable Object view(Object memory, char type, int window) {
        return Views.of(memory, type, window);
    }

    /** Tells whether this thread is running the initialiser of a class. */
    static boolean isInitialising(Class<?> type) {
        return StackWalker.getInstance(StackWalker.Option.RETAIN_CLASS_REFERENCE)
                .walk(frames -> frames.anyMatch(frame -> frame.getDeclaringClass() == type
                        && frame.getMethodName().equals("<clinit>")));
    }
}
