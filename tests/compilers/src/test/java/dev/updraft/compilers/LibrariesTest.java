package dev.updraft.compilers;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.updraft.Updraft;
import java.util.Random;
import java.util.function.IntToDoubleFunction;
import java.util.function.IntToLongFunction;
import java.util.stream.IntStream;
import net.openhft.hashing.LongHashFunction;
import org.apache.commons.codec.digest.MurmurHash3;
import org.apache.commons.codec.digest.PureJavaCrc32;
import org.apache.commons.codec.digest.XXHash32;
import org.apache.commons.math3.analysis.interpolation.SplineInterpolator;
import org.apache.commons.math3.analysis.solvers.BrentSolver;
import org.apache.commons.math3.complex.Complex;
import org.apache.commons.math3.special.Erf;
import org.apache.commons.math3.special.Gamma;
import org.joml.Intersectionf;
import org.joml.Matrix4f;
import org.joml.Quaternionf;
import org.joml.SimplexNoise;
import org.joml.Vector3f;
import org.junit.jupiter.api.Test;
import org.locationtech.jts.algorithm.Distance;
import org.locationtech.jts.algorithm.PointLocation;
import org.locationtech.jts.algorithm.RobustLineIntersector;
import org.locationtech.jts.geom.Coordinate;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Kernels call well-known libraries, as they come from Maven Central, and get the JVM's bits. */
class LibrariesTest {
    private static final int N = 300;
    private static final byte[] BYTES = new byte[2 * N];

    static {
        new Random(1).nextBytes(BYTES);
    }

    /** The device goes first, so that it meets the library's classes before they are initialised. */
    private static void assertSameAsJvm(IntToLongFunction function) {
        long[] results = new long[N];
        long launches = Updraft.kernelLaunches();
        Updraft.run(() -> {
            for (@Parallel int i = 0; i < N; i++) {
                results[i] = function.applyAsLong(i);
            }
        });
        assertTrue(Updraft.kernelLaunches() > launches);
        assertArrayEquals(IntStream.range(0, N).mapToLong(function).toArray(), results);
    }

    private static void assertSameBits(IntToDoubleFunction function) {
        assertSameAsJvm(i -> Double.doubleToLongBits(function.applyAsDouble(i)));
    }

    @Test
    void commonsMath() {
        assertSameBits(i -> Erf.erf(i / 100.0 - 1) + Gamma.logGamma(i + 0.5));
        assertSameBits(i -> new Complex(i, 2).multiply(Complex.I).sqrt().getReal());
        assertSameBits(i -> new BrentSolver().solve(100, x -> x * x * x - i - 1, 0, 10));
        var spline = new SplineInterpolator().interpolate(new double[] {0, 50, 120, 300}, new double[] {1, 4, 2, 8});
        assertSameBits(spline::value);
    }

    @Test
    void joml() {
        Matrix4f view = new Matrix4f().perspective(1, 1.5f, 0.1f, 100).lookAt(1, 2, 3, 0, 0, 0, 0, 1, 0);
        assertSameBits(i -> view.invert(new Matrix4f())
                .transformProject(new Vector3f(i, 1, 2).normalize())
                .length());
        assertSameBits(i -> new Quaternionf(i, 1, 2, 3).normalize().transform(new Vector3f(1, 0, 0)).y);
        assertSameBits(i -> SimplexNoise.noise(i / 7f, i / 3f)
                + Intersectionf.intersectRayTriangle(i / 300f, 0.1f, 1, 0, 0, -1, 0, 0, 0, 1, 0, 0, 0, 1, 0, 1e-6f));
    }

    @Test
    void jts() {
        Coordinate[] ring = IntStream.rangeClosed(0, 400)
                .mapToObj(k ->
                        new Coordinate(9 * Math.cos(k % 400 * Math.PI / 200), 5 * Math.sin(k % 400 * Math.PI / 200)))
                .toArray(Coordinate[]::new);
        assertSameAsJvm(i -> PointLocation.locateInRing(new Coordinate(i / 20.0 - 9, i % 11 - 5), ring));
        assertSameBits(i -> Distance.pointToSegment(new Coordinate(i, 1), ring[i], ring[i + 1]));
        assertSameBits(i -> {
            var intersector = new RobustLineIntersector();
            intersector.computeIntersection(ring[i], ring[(i + 170) % 400], ring[10], ring[230]);
            return intersector.hasIntersection() ? intersector.getIntersection(0).x : -1;
        });
    }

    @Test
    void commonsCodec() {
        assertSameAsJvm(i -> MurmurHash3.hash128x64(BYTES, i, i, 7)[1]);
        assertSameAsJvm(i -> {
            var crc = new PureJavaCrc32();
            var hash = new XXHash32();
            crc.update(BYTES, i, i);
            hash.update(BYTES, i, i);
            return crc.getValue() << 32 | hash.getValue();
        });
    }

    @Test
    void zeroAllocationHashing() {
        LongHashFunction hash = LongHashFunction.xx();
        assertSameAsJvm(i -> hash.hashBytes(BYTES, i, i) ^ hash.hashLong(i));
    }
}
