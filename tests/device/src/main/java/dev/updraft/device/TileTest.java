package dev.updraft.device;

import static dev.updraft.device.PlanKernels.ints;
import static dev.updraft.device.PlanKernels.planOf;
import static dev.updraft.device.PlanKernels.tabulate;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.EVERY_EXECUTION;

import java.util.Random;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.GridScheduler;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.WorkerGrid2D;
import uk.ac.manchester.tornado.api.tile.DType;
import uk.ac.manchester.tornado.api.tile.PartitionView;
import uk.ac.manchester.tornado.api.tile.Tile;
import uk.ac.manchester.tornado.api.tile.TileContext;
import uk.ac.manchester.tornado.api.types.HalfFloat;
import uk.ac.manchester.tornado.api.types.arrays.ByteArray;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.HalfFloatArray;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/** Tile kernels give what the same sums give when they are written element by element. */
final class TileTest {
    private static final int SIDE = 4;

    private final Random random = new Random(5);

    private static void run(TaskGraph graph, int blocksX, int blocksY, Object... results) throws Exception {
        try (var plan = planOf(graph.transferToHost(EVERY_EXECUTION, results))) {
            plan.withGridScheduler(new GridScheduler("g.t", new WorkerGrid2D(blocksX, blocksY)))
                    .execute();
        }
    }

    private HalfFloatArray halves(int length) {
        HalfFloatArray array = new HalfFloatArray(length);
        for (int i = 0; i < length; i++) {
            array.set(i, new HalfFloat(random.nextFloat(-1, 1)));
        }
        return array;
    }

    static void product(TileContext tc, HalfFloatArray a, HalfFloatArray b, FloatArray c, int m, int n, int k) {
        PartitionView left = tc.partition(tc.view(a, m, k), SIDE, 2);
        PartitionView right = tc.partition(tc.view(b, k, n), 2, SIDE);
        Tile sum = tc.zeros(DType.F32, SIDE, SIDE);
        for (int step = 0; step < left.getBlockCount(1); step++) {
            sum = tc.mma(left.loadMasked(tc.bidX(), step), right.loadMasked(step, tc.bidY()), sum);
        }
        tc.partition(tc.view(c, m, n), SIDE, SIDE).storeMasked(sum, tc.bidX(), tc.bidY());
    }

    @Test
    void aRaggedProductAddsItsTermsInOrder() throws Exception {
        int m = 11;
        int n = 7;
        int k = 29;
        HalfFloatArray a = halves(m * k);
        HalfFloatArray b = halves(k * n);
        FloatArray c = new FloatArray(m * n);
        TileContext placed = new TileContext();
        placed.setBlockIndex(1, 1, 0);
        run(new TaskGraph("g").task("t", TileTest::product, placed, a, b, c, m, n, k), 3, 2, c);
        float[] expected = new float[m * n];
        for (int at = 0; at < m * n; at++) {
            for (int i = 0; i < k; i++) {
                expected[at] += a.get(at / n * k + i).getFloat32()
                        * b.get(i * n + at % n).getFloat32();
            }
        }
        assertArrayEquals(expected, c.toHeapArray());

        FloatArray direct = new FloatArray(m * n);
        product(placed, a, b, direct, m, n, k);
        assertArrayEquals(
                new float[] {0, expected[SIDE * n + SIDE]}, new float[] {direct.get(0), direct.get(SIDE * n + SIDE)});
    }

    /** Each row's average of the values, weighted by the softmax of its scores up to the diagonal. */
    static void attend(TileContext tc, HalfFloatArray q, HalfFloatArray v, FloatArray out, int rows) {
        PartitionView keys = tc.partition(tc.view(q, rows, SIDE), SIDE, SIDE);
        PartitionView values = tc.partition(tc.view(v, rows, SIDE), SIDE, SIDE);
        Tile query = keys.load(tc.bidX(), 0);
        Tile lead = tc.sub(tc.iota(DType.S32, 1, SIDE), tc.iota(DType.S32, SIDE, 1));
        Tile top = tc.full(DType.F32, -1e30, SIDE, 1);
        Tile weight = tc.zeros(DType.F32, SIDE, 1);
        Tile sum = tc.zeros(DType.F32, SIDE, SIDE);
        for (int block = 0; block <= tc.bidX(); block++) {
            Tile scores = tc.mma(query, tc.transpose(keys.load(block, 0)), tc.zeros(DType.F32, SIDE, SIDE));
            Tile isSeen = tc.lessOrEqual(lead, (tc.bidX() - block) * SIDE);
            scores = tc.select(isSeen, scores, tc.full(DType.F32, -1e30, 1, 1));
            Tile newTop = tc.maximum(top, tc.max(scores, 1));
            Tile weights = tc.exp(tc.sub(scores, newTop));
            Tile fading = tc.exp(tc.sub(top, newTop));
            weight = tc.fma(weight, fading, tc.sum(weights, 1));
            sum = tc.mma(tc.cast(weights, DType.F16), values.load(block, 0), tc.mul(sum, fading));
            top = newTop;
        }
        tc.partition(tc.view(out, rows, SIDE), SIDE, SIDE).store(tc.div(sum, weight), tc.bidX(), 0);
    }

    @Test
    void aLoopCarriesSeveralTiles() throws Exception {
        int rows = 3 * SIDE;
        HalfFloatArray q = halves(rows * SIDE);
        HalfFloatArray v = halves(rows * SIDE);
        FloatArray out = new FloatArray(rows * SIDE);
        run(new TaskGraph("g").task("t", TileTest::attend, new TileContext(), q, v, out, rows), 3, 1, out);
        for (int at = 0; at < rows * SIDE; at++) {
            double sum = 0;
            double weight = 0;
            for (int key = 0; key <= at / SIDE; key++) {
                double score = 0;
                for (int d = 0; d < SIDE; d++) {
                    score += q.get(at / SIDE * SIDE + d).getFloat32()
                            * q.get(key * SIDE + d).getFloat32();
                }
                weight += Math.exp(score);
                sum += Math.exp(score) * v.get(key * SIDE + at % SIDE).getFloat32();
            }
            assertEquals(sum / weight, out.get(at), 1e-3);
        }
    }

    /** A record is a half, and four bytes of two 4-bit numbers each. */
    static void unpack(TileContext tc, ByteArray raw, FloatArray out, int records) {
        Tile scales = tc.partition(tc.viewStrided(raw, DType.F16, 0, records, 1, 3), 4, 1)
                .load(tc.bidX(), 0);
        Tile packed = tc.partition(tc.viewStrided(raw, DType.S8, 2, records, 4, 6), 4, 4)
                .load(tc.bidX(), 0);
        Tile bytes = tc.bitwiseAnd(tc.cast(packed, DType.S32), tc.full(DType.S32, 255, 1));
        Tile low = tc.bitwiseAnd(bytes, tc.full(DType.S32, 15, 1));
        Tile digits = tc.concat(low, tc.shiftRight(bytes, tc.full(DType.S32, 4, 1)), 1);
        Tile numbers = tc.mul(tc.cast(digits, DType.F32), tc.cast(scales, DType.F32));
        tc.partition(tc.view(out, records * 8), 32).store(tc.reshape(numbers, 32), tc.bidX());
    }

    @Test
    void oneBufferIsSeenAsTwoTypes() throws Exception {
        ByteArray raw = new ByteArray(8 * 6);
        float[] expected = new float[8 * 8];
        for (int record = 0; record < 8; record++) {
            raw.setHalfFloat(6 * record, new HalfFloat(record - 2.5f));
            for (int i = 0; i < 4; i++) {
                int bits = random.nextInt(256);
                raw.set(6 * record + 2 + i, (byte) bits);
                expected[8 * record + i] = (bits & 15) * (record - 2.5f);
                expected[8 * record + 4 + i] = (bits >> 4) * (record - 2.5f);
            }
        }
        FloatArray out = new FloatArray(expected.length);
        run(new TaskGraph("g").task("t", TileTest::unpack, new TileContext(), raw, out, 8), 2, 1, out);
        assertArrayEquals(expected, out.toHeapArray());
    }

    static void totals(TileContext tc, IntArray in, IntArray total, int planes) {
        PartitionView source = tc.partition(tc.view(in, planes, 4, 8), 1, 4, 8);
        for (int plane = tc.bidX(); plane < planes; plane += tc.numBlocksX()) {
            Tile running = tc.prefixSum(tc.reshape(source.load(plane, 0, 0), 4, 8), 0);
            tc.partition(tc.view(total, 2, 4), 2, 4).atomicSub(tc.extract(running, 2, 4, 1, 1), 0, 0);
        }
    }

    @Test
    void blocksStrideOverTilesAndMeetInAtomics() throws Exception {
        IntArray in = ints(7 * 32, i -> i * i % 31);
        IntArray total = new IntArray(8);
        run(new TaskGraph("g").task("t", TileTest::totals, new TileContext(), in, total, 7), 3, 1, total);
        int[] expected = new int[8];
        for (int at = 0; at < in.getSize(); at++) {
            for (int row = Math.max(2, at / 8 % 4); row < 4 && at % 8 >= 4; row++) {
                expected[4 * (row - 2) + at % 8 - 4] -= in.get(at);
            }
        }
        assertArrayEquals(expected, total.toHeapArray());
    }

    static void copy(TileContext tc, IntArray in, IntArray out, int length) {
        tc.partition(tc.view(out, length), 8)
                .store(tc.partition(tc.view(in, length), 8).load(tc.bidX()), tc.bidX());
    }

    @Test
    void anUnmaskedTileMustLieInItsView() throws Exception {
        IntArray in = ints(24, i -> i);
        IntArray out = new IntArray(24);
        TaskGraph graph = new TaskGraph("g").task("t", TileTest::copy, new TileContext(), in, out, 20);
        assertThrows(IndexOutOfBoundsException.class, () -> run(graph, 3, 1, out));
        run(new TaskGraph("g").task("t", TileTest::copy, new TileContext(), in, out, 20), 2, 1, out);
        assertArrayEquals(tabulate(24, i -> i < 16 ? i : 0), out.toHeapArray());
    }

    @Test
    void narrowTypesRoundEachResult() {
        TileContext tc = new TileContext();
        double[] sums = {2048, 2048, 2049, 2048};
        DType[] types = {DType.F16, DType.BF16, DType.F32, DType.TF32};
        for (int i = 0; i < types.length; i++) {
            Tile sum = tc.add(tc.full(types[i], 2048, 1), tc.full(types[i], types[i] == DType.F32 ? 1 : 0.75, 1));
            assertEquals(sums[i], sum.getElement(0));
        }
        assertEquals(-56, tc.scale(tc.full(DType.S8, 100, 1), 2).getElement(0));
        assertEquals(448, tc.cast(tc.full(DType.F64, 1e9, 1), DType.FP8_E4M3).getElement(0));
        assertEquals(0x3f800000, tc.bitcast(tc.ones(DType.F32, 2, 2), DType.S32).getElement(1, 1));
        assertEquals(
                DType.F16,
                tc.matmul(tc.ones(DType.F16, 2, 2), tc.ones(DType.F16, 2, 2)).getDType());
        Tile high = tc.mulhi(tc.full(DType.S32, -1171259281, 1), tc.full(DType.S32, -1170105035, 1));
        assertEquals(-2022270762, high.getElement(0));
    }

    static void mixTypes(TileContext tc, IntArray out) {
        Tile sum = tc.add(tc.ones(DType.S32, 4), tc.ones(DType.F32, 4));
        tc.partition(tc.view(out, 4), 4).store(sum, tc.bidX());
    }

    @Test
    void tilesThatDoNotFitAreNamedAsTheCause() {
        IntArray out = new IntArray(4);
        TaskGraph graph = new TaskGraph("g").task("t", TileTest::mixTypes, new TileContext(), out);
        var failure = assertThrows(IllegalArgumentException.class, () -> run(graph, 1, 1, out));
        assertTrue(failure.getMessage().contains("same type"), failure.getMessage());
    }
}
