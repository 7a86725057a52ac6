package overheads;

import dev.updraft.DeviceScope;
import dev.updraft.Updraft;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.util.Arrays;
import java.util.Locale;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.common.TornadoFunctions.Task;
import uk.ac.manchester.tornado.api.exceptions.TornadoExecutionPlanException;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;

/** What the form of the data costs: whole calls on a million objects, and kernels on memory that stays on the device. */
public final class Data {
    private static final int OBJECTS = 1_000_000;
    private static final int NUMBERS = 1 << 26;
    private static final int SAMPLES = 21;
    private static final long WARM_UP_NANOS = 300_000_000;

    private record Point(float x, float y, float z) {}

    private Data() {}

    /** Prints the median time of each case. */
    public static void main(String[] args) throws TornadoExecutionPlanException {
        Point[] points =
                IntStream.range(0, OBJECTS).mapToObj(i -> new Point(i, 1, 2)).toArray(Point[]::new);
        float[][] rows = new float[OBJECTS][3];
        float[] out = new float[OBJECTS];
        time(
                "call, a million records",
                () -> Updraft.run(() -> {
                    for (@Parallel int i = 0; i < OBJECTS; i++) {
                        out[i] = points[i].x + points[i].y * points[i].z;
                    }
                }));
        time(
                "call, a million rows",
                () -> Updraft.run(() -> {
                    for (@Parallel int i = 0; i < OBJECTS; i++) {
                        out[i] = rows[i][0] + rows[i][1] * rows[i][2];
                    }
                }));
        time(
                "call, the rows written",
                () -> Updraft.run(() -> {
                    for (@Parallel int i = 0; i < OBJECTS; i++) {
                        rows[i][0] += 1;
                    }
                }));

        FloatArray array = new FloatArray(NUMBERS);
        MemorySegment segment = Arena.ofAuto().allocate(4L * NUMBERS, 256);
        FloatBuffer buffer =
                segment.asByteBuffer().order(ByteOrder.nativeOrder()).asFloatBuffer();
        timeKernel("kernel, FloatArray", () -> {
            for (@Parallel int i = 0; i < NUMBERS; i++) {
                array.set(i, array.get(i) + 1);
            }
        });
        timeKernel("kernel, MemorySegment", () -> {
            for (@Parallel long i = 0; i < NUMBERS; i++) {
                segment.setAtIndex(ValueLayout.JAVA_FLOAT, i, segment.getAtIndex(ValueLayout.JAVA_FLOAT, i) + 1);
            }
        });
        timeKernel("kernel, FloatBuffer", () -> {
            for (@Parallel int i = 0; i < NUMBERS; i++) {
                buffer.put(i, buffer.get(i) + 1);
            }
        });
        timeKernel("kernel, segment by offset", () -> {
            for (@Parallel long at = 0; at < segment.byteSize(); at += 4) {
                segment.set(ValueLayout.JAVA_FLOAT, at, segment.get(ValueLayout.JAVA_FLOAT, at) + 1);
            }
        });
        timeBytes("kernel, direct ByteBuffer", segment.asByteBuffer());
        timeBytes("kernel, heap ByteBuffer", ByteBuffer.allocate(4 * NUMBERS));
        compareScopeWithPlan(NUMBERS);
        compareScopeWithPlan(1 << 20);
    }

    /** A new buffer is big-endian, so each number's bytes are also reversed twice. */
    private static void timeBytes(String name, ByteBuffer bytes) throws TornadoExecutionPlanException {
        timeKernel(name, () -> {
            for (@Parallel int at = 0; at < bytes.limit(); at += 4) {
                bytes.putFloat(at, bytes.getFloat(at) + 1);
            }
        });
    }

    private static void compareScopeWithPlan(int count) throws TornadoExecutionPlanException {
        float[] numbers = new float[count];
        timeKernel("plan, " + count + " floats", () -> increment(numbers));
        try (DeviceScope _ = Updraft.keep(numbers)) {
            time("scope, " + count + " floats", () -> Updraft.run(() -> increment(numbers)));
        }
    }

    private static void increment(float[] numbers) {
        for (@Parallel int i = 0; i < numbers.length; i++) {
            numbers[i] += 1;
        }
    }

    private static void timeKernel(String name, Task task) throws TornadoExecutionPlanException {
        try (var plan =
                new TornadoExecutionPlan(new TaskGraph("data").task("add", task).snapshot())) {
            time(name, plan::execute);
        }
    }

    private static void time(String name, Runnable work) {
        double[] millis = new double[SAMPLES];
        work.run();
        for (long start = System.nanoTime(); System.nanoTime() - start < WARM_UP_NANOS; ) {
            work.run();
        }
        for (int sample = 0; sample < SAMPLES; sample++) {
            long start = System.nanoTime();
            work.run();
            millis[sample] = (System.nanoTime() - start) / 1e6;
        }
        Arrays.sort(millis);
        System.out.printf(Locale.ROOT, "%-26s%10.3f ms%n", name, millis[SAMPLES / 2]);
    }
}
