<#import "common/types.ftl" as types>
<#list [types.Float, types.Double] as t>
<#assign T = t.raw, get = "get" + t.Raw>
<@java package="dev.updraft.algorithms" name=t.name + "Product">
import dev.updraft.Group;
import dev.updraft.algorithms.Matrix.Batch;
import ${types.api}.annotations.Parallel;

/**
 * Products of matrices. Each element takes its terms in order, with one fused operation for each, so every form and
 * every way of blocking a factorisation gives the same bits.
 *
 * @param count the number of products
 * @param rows of each result
 * @param columns of each result
 * @param subtracts whether a product is taken from what is there, and does not replace it
 * @param isLower whether only the lower triangle is wanted. Other elements may change too.
 */
record ${t.name}Product(int count, int rows, int columns, boolean subtracts, boolean isLower) {
    private static final int SIDE = 16;
    private static final int HELD = 4;
    private static final int TILE = SIDE * HELD;
    private static final int DEPTH = 16;

    /** The elements in one access of 16 bytes. */
    private static final int VECTOR = ${(16 / t.bytes)?c};

    private static final int PITCH = TILE + VECTOR;

    static void multiply(Column a, Column b, Column c, int rows, int inner, int columns) {
        if (rows < 1 || inner < 1 || columns < 1) {
            throw new IllegalArgumentException("A product needs positive sizes, not " + rows + " by " + inner + " by " + columns);
        }
        int count = a.items("a", (long) rows * inner);
        b.requireLength("b", (long) count * inner * columns);
        c.requireLength("c", (long) count * rows * columns);
        c.requireApart("c", a, "a");
        c.requireApart("c", b, "b");
        Batch left = Batch.of(a, rows, inner);
        Batch right = Batch.of(b, inner, columns);
        Batch result = Batch.of(c, rows, columns);
        var product = new ${t.name}Product(count, rows, columns, false, false);
        if (!Jit.isCompiling() || Jit.isInThread()) {
            product.run(left, right, result);
            return;
        }
        // The compiler's own tiles suit a whole product, and it tunes them for the device.
        for (@Parallel int item = 0; item < count; item++) {
            for (@Parallel int i = 0; i < rows; i++) {
                for (@Parallel int j = 0; j < columns; j++) {
                    product.element(left.apply(item), right.apply(item), result.apply(item), i, j);
                }
            }
        }
    }

    static void subtract(int count, int rows, int columns, Batch a, Batch b, Batch c) {
        new ${t.name}Product(count, rows, columns, true, false).run(a, b, c);
    }

    void run(Batch a, Batch b, Batch c) {
        if (Jit.hasGpu()) {
            int down = Math.ceilDiv(rows, TILE);
            int across = Math.ceilDiv(columns, TILE);
            Group.launch(count * down * across, SIDE * SIDE, group -> {
                int line = group.index() / Math.max(across, 1);
                int item = line / Math.max(down, 1);
                int row = (line - item * down) * TILE;
                int column = (group.index() - line * across) * TILE;
                if (!isLower || column <= row) {
                    tile(group, a.apply(item), b.apply(item), c.apply(item), row, column);
                }
            });
        } else {
            Matrix.forEach(count, rows, columns, (item, i, j) -> {
                if (!isLower || j <= i) {
                    element(a.apply(item), b.apply(item), c.apply(item), i, j);
                }
            });
        }
    }

    private void element(Matrix a, Matrix b, Matrix c, int i, int j) {
        ${T} sum = subtracts ? c.${get}(i, j) : 0;
        for (int k = 0; k < a.columns(); k++) {
            sum = Math.fma(subtracts ? -a.${get}(i, k) : a.${get}(i, k), b.${get}(k, j), sum);
        }
        c.set(i, j, sum);
    }

    /** Strips of both operands pass through local memory, and each is fetched while the last is used. */
    private void tile(Group group, Matrix a, Matrix b, Matrix c, int row, int column) {
        ${T}[] left = group.local${t.name}s(DEPTH * PITCH);
        ${T}[] right = group.local${t.name}s(DEPTH * PITCH);
        int thread = group.thread();
        ${T}[] nextLeft = fetch(a, false, row, 0, thread);
        ${T}[] nextRight = fetch(b, true, column, 0, thread);
        ${T}[] sums = new ${T}[HELD * HELD];
        int[] places = new int[HELD * HELD];
        for (int e = 0; Jit.constant(e) < HELD * HELD; e++) {
            places[e] = c.index(Math.min(row + spread(thread / SIDE, e / HELD), rows - 1), Math.min(column + spread(thread % SIDE, e % HELD), columns - 1));
            sums[e] = subtracts ? c.data().${get}(places[e]) : 0;
        }
        for (int strip = 0; strip < Math.ceilDiv(a.columns(), DEPTH); strip++) {
            for (int q = 0; Jit.constant(q) < HELD; q++) {
                int k = depthOf(a.isByRows(), thread, q);
                left[k * PITCH + lineOf(a.isByRows(), thread, q)] = subtracts ? -nextLeft[q] : nextLeft[q];
                k = depthOf(!b.isByRows(), thread, q);
                right[k * PITCH + lineOf(!b.isByRows(), thread, q)] = nextRight[q];
            }
            group.barrier();
            if ((strip + 1) * DEPTH < a.columns()) {
                System.arraycopy(fetch(a, false, row, (strip + 1) * DEPTH, thread), 0, nextLeft, 0, HELD);
                System.arraycopy(fetch(b, true, column, (strip + 1) * DEPTH, thread), 0, nextRight, 0, HELD);
            }
            for (int k = 0; k < Math.min(DEPTH, a.columns() - strip * DEPTH); k++) {
                for (int e = 0; Jit.constant(e) < HELD * HELD; e++) {
                    sums[e] = Math.fma(left[k * PITCH + spread(thread / SIDE, e / HELD)], right[k * PITCH + spread(thread % SIDE, e % HELD)], sums[e]);
                }
            }
            group.barrier();
        }
        for (int e = 0; Jit.constant(e) < HELD * HELD; e++) {
            if (row + spread(thread / SIDE, e / HELD) < rows && column + spread(thread % SIDE, e % HELD) < columns) {
                c.data().set${t.Raw}(places[e], sums[e]);
            }
        }
    }

    /** Returns which line of a tile a thread's k-th is. Neighbouring threads hold neighbouring vectors. */
    private static int spread(int thread, int k) {
        return k / VECTOR * SIDE * VECTOR + thread * VECTOR + k % VECTOR;
    }

    /** Reads a thread's share of a strip. Indices past the end are clamped, so that the loads need no branch. */
    private static ${T}[] fetch(Matrix operand, boolean isRight, int firstLine, int firstDepth, int thread) {
        ${T}[] held = new ${T}[HELD];
        for (int q = 0; Jit.constant(q) < HELD; q++) {
            int line = firstLine + lineOf(operand.isByRows() != isRight, thread, q);
            int k = firstDepth + depthOf(operand.isByRows() != isRight, thread, q);
            held[q] = operand.${get}(Math.min(isRight ? k : line, operand.rows() - 1), Math.min(isRight ? line : k, operand.columns() - 1));
        }
        return held;
    }

    private static int lineOf(boolean isAlongDepth, int thread, int q) {
        return isAlongDepth ? thread / DEPTH + q * SIDE : thread % TILE;
    }

    private static int depthOf(boolean isAlongDepth, int thread, int q) {
        return isAlongDepth ? thread % DEPTH : thread / TILE + q * HELD;
    }
}
</@java>
</#list>
