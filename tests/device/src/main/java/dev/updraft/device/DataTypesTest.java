package dev.updraft.device;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.ValueLayout;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.common.TornadoFunctions.Task2;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;
import uk.ac.manchester.tornado.api.exceptions.TornadoExecutionPlanException;
import uk.ac.manchester.tornado.api.types.BFloat16;
import uk.ac.manchester.tornado.api.types.FP8;
import uk.ac.manchester.tornado.api.types.HalfFloat;
import uk.ac.manchester.tornado.api.types.arrays.ByteArray;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.Int8Array;
import uk.ac.manchester.tornado.api.types.collections.VectorFloat3;
import uk.ac.manchester.tornado.api.types.collections.VectorFloat4;
import uk.ac.manchester.tornado.api.types.collections.VectorHalf8;
import uk.ac.manchester.tornado.api.types.images.ImageByte3;
import uk.ac.manchester.tornado.api.types.matrix.Matrix2DFloat4;
import uk.ac.manchester.tornado.api.types.utils.VolumeOps;
import uk.ac.manchester.tornado.api.types.vectors.Byte3;
import uk.ac.manchester.tornado.api.types.vectors.Float3;
import uk.ac.manchester.tornado.api.types.vectors.Float4;
import uk.ac.manchester.tornado.api.types.vectors.Half8;
import uk.ac.manchester.tornado.api.types.volumes.VolumeShort2;
import uk.ac.manchester.tornado.api.utils.QuantizationUtils;

/** The data types are ordinary Java, so each must give in a kernel the bits that it gives on the JVM. */
class DataTypesTest {
    private static final int N = 37;

    private final Random random = new Random(1);

    static void rowSums(Matrix2DFloat4 matrix, FloatArray out) {
        for (@Parallel int i = 0; i < matrix.getNumRows(); i++) {
            Float4 sum = new Float4();
            for (int j = 0; j < matrix.getNumColumns(); j++) {
                Float4 element = matrix.get(i, j);
                sum = element.getX() > 0 ? Float4.add(sum, element) : Float4.mult(sum, 0.5f);
            }
            out.set(i, sum.get(i & 3));
        }
    }

    @Test
    void vectorsCarriedAroundALoop() throws TornadoExecutionPlanException {
        assertSameAsJvm(DataTypesTest::rowSums, new Matrix2DFloat4(N, 5, floats(N * 5 * 4)));
    }

    static void normals(VectorFloat3 points, FloatArray out) {
        for (@Parallel int i = 0; i < N; i++) {
            Float3 normal = Float3.normalise(Float3.cross(points.get(i), points.get((i + 1) % N)));
            out.set(i, Float3.max(Float3.clamp(normal, -0.5f, 0.5f)));
        }
    }

    @Test
    void unpaddedVectorsOfThree() throws TornadoExecutionPlanException {
        assertSameAsJvm(DataTypesTest::normals, new VectorFloat3(floats(N * 3)));
    }

    static void swapLanes(VectorFloat4 in, FloatArray out) {
        for (@Parallel int i = 0; i < N / 4; i++) {
            Float4 value = in.get(i);
            Float4 alias = value;
            alias.setX(value.getW());
            new VectorFloat4(out).set(i, value);
        }
    }

    @Test
    void aVectorIsMutableAndAContainerCanBeMadeInAKernel() throws TornadoExecutionPlanException {
        assertSameAsJvm(DataTypesTest::swapLanes, new VectorFloat4(floats(N * 4)));
    }

    static void reverse(VectorFloat4 in, FloatArray out) {
        var reversed = new VectorFloat4(in.getLength());
        for (int i = 0; i < in.getLength(); i++) {
            reversed.set(in.getLength() - 1 - i, in.get(i));
        }
        for (int i = 0; i < N; i++) {
            out.set(i, reversed.get(i % reversed.getLength()).getY());
        }
    }

    @Test
    void aKernelAllocatesAPrivateContainer() throws TornadoExecutionPlanException {
        assertSameAsJvm(DataTypesTest::reverse, new VectorFloat4(floats(20 * 4)));
    }

    static void halfDots(VectorHalf8 in, FloatArray out) {
        for (@Parallel int i = 0; i < N; i++) {
            out.set(
                    i,
                    Half8.dot(in.get(i), Half8.div(in.get(i), new HalfFloat(3f)))
                            .getFloat32());
        }
    }

    @Test
    void halvesRoundAfterEveryOperation() throws TornadoExecutionPlanException {
        var halves = new VectorHalf8(N);
        for (int i = 0; i < halves.size(); i++) {
            halves.getArray().set(i, new HalfFloat((float) random.nextGaussian()));
        }
        assertSameAsJvm(DataTypesTest::halfDots, halves);
    }

    static void roundTrips(FloatArray in, FloatArray out) {
        for (@Parallel int i = 0; i < N; i++) {
            float x = in.get(i) * (1 << i % 20) / 1024;
            out.set(
                    i,
                    switch (i % 3) {
                        case 0 -> FP8.e4m3ToFloat(FP8.e4m3FromFloat(x));
                        case 1 -> FP8.e5m2ToFloat(FP8.e5m2FromFloat(x));
                        default -> BFloat16.bf16ToFloat(BFloat16.bf16FromFloat(x));
                    });
        }
    }

    @Test
    void narrowFormatsConvertInKernels() throws TornadoExecutionPlanException {
        assertSameAsJvm(DataTypesTest::roundTrips, floats(N));
    }

    static void brighten(ImageByte3 image, FloatArray out) {
        for (@Parallel int x = 0; x < image.X(); x++) {
            out.set(x, Byte3.min(Byte3.add(image.get(x, 0), image.get(x, 1))));
        }
    }

    @Test
    void bytePixelsWrapAround() throws TornadoExecutionPlanException {
        assertSameAsJvm(DataTypesTest::brighten, new ImageByte3(N, 2, ByteArray.fromArray(bytes(N * 6))));
    }

    static void quantisedDots(Int8Array weights, FloatArray out) {
        for (@Parallel int i = 0; i < N; i++) {
            int dot = QuantizationUtils.dp4a(weights, i * 4L, weights, i, i);
            out.set(i, QuantizationUtils.dequantizeFusedResult(dot, 0.1f, 0.3f));
        }
    }

    @Test
    void quantisedDotProducts() throws TornadoExecutionPlanException {
        assertSameAsJvm(DataTypesTest::quantisedDots, Int8Array.fromArray(bytes(N * 4)));
    }

    static void sample(VolumeShort2 volume, FloatArray out) {
        for (@Parallel int i = 0; i < N; i++) {
            var size = new Float3(1, 2, 3);
            Float3 point = Float3.mult(size, (float) i / N);
            out.set(i, VolumeOps.interp(volume, size, point) + Float3.length(VolumeOps.grad(volume, size, point)));
        }
    }

    @Test
    void volumesAreSampled() throws TornadoExecutionPlanException {
        var volume = new VolumeShort2(3, 4, 5);
        volume.getSegment().asByteBuffer().put(bytes(volume.size() * Short.BYTES));
        assertSameAsJvm(DataTypesTest::sample, volume);
    }

    @Test
    void aReadOnlyMappedFileGoesStraightToTheDevice(@TempDir Path folder)
            throws IOException, TornadoExecutionPlanException {
        byte[] contents = floats(100_000).getSegment().toArray(ValueLayout.JAVA_BYTE);
        Path file = Files.write(folder.resolve("données.bin"), contents);
        try (Arena arena = Arena.ofShared();
                FileChannel channel = FileChannel.open(file)) {
            var mapped = channel.map(FileChannel.MapMode.READ_ONLY, 4, contents.length - 4, arena);
            assertSameAsJvm(DataTypesTest::roundTrips, FloatArray.wrap(mapped));
        }
    }

    private static <T> void assertSameAsJvm(Task2<T, FloatArray> kernel, T input) throws TornadoExecutionPlanException {
        var expected = new FloatArray(N);
        kernel.apply(input, expected);
        var actual = new FloatArray(N);
        TaskGraph graph = new TaskGraph("types")
                .transferToDevice(DataTransferMode.FIRST_EXECUTION, input)
                .task("kernel", kernel, input, actual)
                .transferToHost(DataTransferMode.EVERY_EXECUTION, actual);
        try (var plan = new TornadoExecutionPlan(graph.snapshot())) {
            plan.execute();
        }
        assertArrayEquals(expected.toHeapArray(), actual.toHeapArray());
    }

    private FloatArray floats(int length) {
        var values = new FloatArray(length);
        for (int i = 0; i < length; i++) {
            values.set(i, (float) random.nextGaussian());
        }
        return values;
    }

    private byte[] bytes(int length) {
        byte[] values = new byte[length];
        random.nextBytes(values);
        return values;
    }
}
