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
 * @param held the side of the square of results that a thread of a GPU holds, {@link #SHALLOW} or {@link #DEEP}
 */
record ${t.name}Product(int count, int rows, int columns, boolean subtracts, boolean isLower, int held) {
    /** Small tiles spread a product of few terms over a whole GPU, and end soon. */
    static final int SHALLOW = 2;

    /** Large tiles read half as much for each term. */
    static final int DEEP = 4;

    private static final int SIDE = 16;
    private static final int THREADS = SIDE * SIDE;

    /** The elements of a strip that each thread fetches. */
    private static final int FETCHED = 4;

    /** The elements in one access of 16 bytes. */
    private static final int VECTOR = ${(16 / t.bytes)?c};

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
        var product = new ${t.name}Product(count, rows, columns, false, false, DEEP);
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

    static void subtract(int count, int rows, int columns, int held, Batch a, Batch b, Batch c) {
        new ${t.name}Product(count, rows, columns, true, false, held).run(a, b, c);
    }

    private int side() {
        return SIDE * held;
    }

    private int depth() {
        return FETCHED * THREADS / side();
    }

    void run(Batch a, Batch b, Batch c) {
        if (Jit.hasGpu()) {
            int down = Math.ceilDiv(rows, side());
            int across = Math.ceilDiv(columns, side());
            Group.launch(count * down * across, THREADS, group -> {
                int line = group.index() / Math.max(across, 1);
                int item = line / Math.max(down, 1);
                int row = (line - item * down) * side();
                int column = (group.index() - line * across) * side();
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
        int depth = depth();
        int pitch = side() + VECTOR;
        ${T}[] left = group.local${t.name}s(depth * pitch);
        ${T}[] right = group.local${t.name}s(depth * pitch);
        int thread = group.thread();
        // A subgroup is 4 by 8 threads, in an order in which close lanes share each operand. That halves their reads.
        int down = (thread & 1) | ((thread >> 3) & 2) | ((thread >> 4) & 12);
        int across = ((thread >> 1) & 7) | ((thread >> 2) & 8);
        ${T}[] nextLeft = fetch(a, false, row, 0, thread);
        ${T}[] nextRight = fetch(b, true, column, 0, thread);
        ${T}[] sums = new ${T}[held * held];
        int[] places = new int[held * held];
        for (int e = 0; Jit.constant(e) < held * held; e++) {
            places[e] = c.index(Math.min(row + spread(down, e / held), rows - 1), Math.min(column + spread(across, e % held), columns - 1));
            sums[e] = subtracts ? c.data().${get}(places[e]) : 0;
        }
        for (int strip = 0; strip < Math.ceilDiv(a.columns(), depth); strip++) {
            for (int q = 0; Jit.constant(q) < FETCHED; q++) {
                int k = depthOf(a.isByRows(), thread, q);
                left[k * pitch + lineOf(a.isByRows(), thread, q)] = subtracts ? -nextLeft[q] : nextLeft[q];
                k = depthOf(!b.isByRows(), thread, q);
                right[k * pitch + lineOf(!b.isByRows(), thread, q)] = nextRight[q];
            }
            group.barrier();
            if ((strip + 1) * depth < a.columns()) {
                System.arraycopy(fetch(a, false, row, (strip + 1) * depth, thread), 0, nextLeft, 0, FETCHED);
                System.arraycopy(fetch(b, true, column, (strip + 1) * depth, thread), 0, nextRight, 0, FETCHED);
            }
            for (int k = 0; k < Math.min(depth, a.columns() - strip * depth); k++) {
                for (int e = 0; Jit.constant(e) < held * held; e++) {
                    sums[e] = Math.fma(left[k * pitch + spread(down, e / held)], right[k * pitch + spread(across, e % held)], sums[e]);
                }
            }
            group.barrier();
        }
        for (int e = 0; Jit.constant(e) < held * held; e++) {
            if (row + spread(down, e / held) < rows && column + spread(across, e % held) < columns) {
                c.data().set${t.Raw}(places[e], sums[e]);
            }
        }
    }

    /** Returns which line of a tile is the k-th of the threads at this place. Neighbours hold neighbouring vectors. */
    private int spread(int place, int k) {
        int vector = Math.min(VECTOR, held);
        return k / vector * SIDE * vector + place * vector + k % vector;
    }

    /** Reads a thread's share of a strip. Indices past the end are clamped, so that the loads need no branch. */
    private ${T}[] fetch(Matrix operand, boolean isRight, int firstLine, int firstDepth, int thread) {
        ${T}[] fetched = new ${T}[FETCHED];
        for (int q = 0; Jit.constant(q) < FETCHED; q++) {
            int line = firstLine + lineOf(operand.isByRows() != isRight, thread, q);
            int k = firstDepth + depthOf(operand.isByRows() != isRight, thread, q);
            fetched[q] = operand.${get}(Math.min(isRight ? k : line, operand.rows() - 1), Math.min(isRight ? line : k, operand.columns() - 1));
        }
        return fetched;
    }

    private int lineOf(boolean isAlongDepth, int thread, int q) {
        return isAlongDepth ? thread / depth() + q * (THREADS / depth()) : thread % side();
    }

    private int depthOf(boolean isAlongDepth, int thread, int q) {
        return isAlongDepth ? thread % depth() : thread / side() + q * (THREADS / side());
    }
}
</@java>
</#list>
