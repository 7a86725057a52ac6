<#import "common/types.ftl" as types>
<#list [types.Float, types.Double] as t>
<#assign T = t.raw, get = "get" + t.Raw>
<@java package="dev.updraft.algorithms" name=t.name + "Triangular">
import dev.updraft.Atomics;
import dev.updraft.Group;
import dev.updraft.Scratch;
import dev.updraft.algorithms.Matrix.Batch;
import dev.updraft.subgroup.Lanes;

/**
 * Forward substitution, in place. Every form takes an element's terms in order, and so gives the same bits.
 *
 * @param count the number of systems
 * @param lower their matrices, of which only the lower triangles are read
 * @param isUnit whether the diagonals count as ones
 */
record ${t.name}Triangular(int count, Batch lower, boolean isUnit) {
    static final int BLOCK = 64;

    /** The right-hand sides that a team takes, unless there are few. */
    static final int WIDTH = 16;

    /** With many right-hand sides, rows below are updated for this many at a time, which saves trips through memory. */
    private static final int PANEL = 4 * BLOCK;

    private static final int THREADS = 256;

    /** A NaN that is never published, and so stands for a result that has not arrived. */
    private static final long PENDING = -1;

    static boolean canDivideBy(${T} pivot) {
        return Math.abs(pivot) >= ${t.name}.MIN_NORMAL;
    }

    /** Markstein's correction gives the rounded quotient nearly always, in a quarter of the time of a division. */
    static ${T} quotient(${T} dividend, ${T} divisor, ${T} reciprocal) {
        ${T} estimate = dividend * reciprocal;
        return Math.fma(Math.fma(-divisor, estimate, dividend), reciprocal, estimate);
    }

    void requireRegular(int n, boolean isMirrored) {
        Breakdown breakdown = new Breakdown(n);
        Matrix.forEach(count, 1, n, (item, only, j) -> breakdown.noteUnless(canDivideBy(lower.apply(item).${get}(j, j)), item, isMirrored ? n - 1 - j : j));
        breakdown.report("is singular");
    }

    /** Solves for the {@code n} by {@code columns} matrices of {@code sides}, where n is a constant. */
    void solve(int n, int columns, Batch sides) {
        if (n <= ${t.name}Small.LARGEST) {
            Matrix.forEach(count, 1, columns, (item, only, j) -> {
                Matrix side = sides.apply(item).block(0, j, n, 1);
                Matrix held = ${t.name}Small.copyOf(side);
                ${t.name}Small.substitute(lower.apply(item), held, isUnit);
                ${t.name}Small.copy(held, side);
            });
        } else if (n <= BLOCK) {
            int room = Math.ceilDiv(n, ${t.name}Small.LARGEST) * ${t.name}Small.LARGEST;
            if (columns <= 2) {
                inTeams(n, room, 1, columns, sides);
            } else {
                inTeams(n, room, WIDTH, columns, sides);
            }
        } else if (columns == 1 && Jit.hasGpu()) {
            inOneLaunch(n, sides);
        } else {
            int panel = columns >= 2 * PANEL ? PANEL : n;
            for (int turn = 0; turn < Math.ceilDiv(n, panel); turn++) {
                int first = turn * panel;
                int end = Math.min(first + panel, n);
                for (int k = first; k < end; k += BLOCK) {
                    step(k, Math.min(BLOCK, n - k), BLOCK, end, columns, ${t.name}Product.SHALLOW, sides);
                }
                subtract(first, end - first, n, columns, ${t.name}Product.DEEP, sides);
            }
        }
    }

    /** Solves for {@code size} rows from row k on, at most the constant {@code room}, and takes them out of those below. */
    void step(int k, int size, int room, int rows, int columns, int held, Batch sides) {
        new ${t.name}Triangular(count, lower.block(k, k, size, size), isUnit).inTeams(size, room, WIDTH, columns, sides.block(k, 0, size, columns));
        subtract(k, size, rows, columns, held, sides);
    }

    private void subtract(int k, int size, int rows, int columns, int held, Batch sides) {
        int below = rows - k - size;
        ${t.name}Product.subtract(count, below, columns, held, lower.block(k + size, k, below, size), sides.block(k, 0, size, columns), sides.block(k + size, 0, below, columns));
    }

    /**
     * Solves systems of up to {@code room} rows in local memory, {@code width} sides at a time. Both are constants. One
     * thread solves a run of rows in its registers, and then all take that run out of the rows below.
     */
    void inTeams(int size, int room, int width, int columns, Batch sides) {
        int across = Math.max(Math.ceilDiv(columns, width), 1);
        int run = Math.min(room, ${t.name}Small.LARGEST);
        Batch strips = piece -> sides.apply(piece / across).block(0, piece % across * width, size, Math.min(width, columns - piece % across * width));
        int slots = Math.min(THREADS / (room * width), Shelf.CAPACITY / 2 / (room * room));
        Shelf.launch(count * Math.ceilDiv(columns, width), slots, THREADS, shelf -> {
            Batch triangles = shelf.hold('${t.code}', room, room + 1);
            Batch unknowns = shelf.hold('${t.code}', room, width);
            shelf.load(piece -> lower.apply(piece / across), triangles, room, room);
            shelf.load(strips, unknowns, room, width);
            if (!isUnit) {
                shelf.share(room, 1, (slot, i, only) -> triangles.apply(slot).set(i, room, 1 / triangles.apply(slot).${get}(i, i)));
            }
            for (int turn = 0; turn < Math.ceilDiv(size, run); turn++) {
                int k = turn * run;
                shelf.share(1, width, (slot, only, j) -> solveRun(triangles.apply(slot), unknowns.apply(slot).block(k, j, run, 1), k));
                shelf.share(room, width, (slot, i, j) -> {
                    if (i >= k + run) {
                        Matrix x = unknowns.apply(slot);
                        x.set(i, j, ${t.name}Small.remainder(x.${get}(i, j), triangles.apply(slot).block(i, k, 1, run), x.block(k, j, run, 1)));
                    }
                });
            }
            shelf.share(room, width, (slot, i, j) -> {
                Matrix strip = strips.apply(shelf.item(slot));
                if (i < size && j < strip.columns()) {
                    strip.set(i, j, unknowns.apply(slot).${get}(i, j));
                }
            });
        });
    }

    /** The triangle's last column holds the reciprocals of its diagonal. */
    private void solveRun(Matrix triangle, Matrix x, int k) {
        Matrix held = ${t.name}Small.copyOf(x);
        for (int i = 0; Jit.constant(i) < x.rows(); i++) {
            ${T} sum = ${t.name}Small.remainder(held.${get}(i, 0), triangle.block(k + i, k, 1, i), held);
            held.set(i, 0, isUnit ? sum : quotient(sum, triangle.${get}(k + i, k + i), triangle.${get}(k + i, triangle.rows())));
        }
        ${t.name}Small.copy(held, x);
    }

    private ${T} finish(${T} sum, ${T} pivot, ${T} reciprocal) {
        return isUnit ? sum : quotient(sum, pivot, reciprocal);
    }

    /**
     * A subgroup takes 32 rows, and waits for each earlier block's results as it needs them, as in Hogg's "A fast dense
     * triangular solve in CUDA" (2013). Blocks are taken in the order in which groups start, so none waits in vain.
     */
    private void inOneLaunch(int n, Batch sides) {
        int blocks = Math.ceilDiv(n, Lanes.COUNT);
        long[] published = Scratch.longs(count * blocks * Lanes.COUNT + 1);
        Column.of(published).fill(PENDING);
        Group.launch(count * blocks, Lanes.COUNT, group -> {
            int lane = group.thread();
            long taken = lane == 0 ? Atomics.getAndAdd(published, published.length - 1, 1) : 0;
            int ticket = Lanes.shuffle((int) (taken - PENDING), 0);
            int block = ticket % blocks;
            int row = Math.min(block * Lanes.COUNT + lane, n - 1);
            Matrix matrix = lower.apply(ticket / blocks);
            Matrix side = sides.apply(ticket / blocks);
            ${T}[] diagonal = new ${T}[Lanes.COUNT];
            for (int j = 0; Jit.constant(j) < Lanes.COUNT; j++) {
                diagonal[j] = matrix.${get}(row, Math.min(block * Lanes.COUNT + j, row));
            }
            ${T} pivot = matrix.${get}(row, row);
            ${T} reciprocal = 1 / pivot;
            ${T} sum = side.${get}(row, 0);
            ${T}[] known = group.local${t.name}s(2 * Lanes.COUNT);
            for (int earlier = 0; earlier < block; earlier++) {
                ${T}[] terms = new ${T}[Lanes.COUNT];
                for (int j = 0; Jit.constant(j) < Lanes.COUNT; j++) {
                    terms[j] = matrix.${get}(row, earlier * Lanes.COUNT + j);
                }
                long bits;
                do {
                    bits = Atomics.getAndOr(published, (ticket - block + earlier) * Lanes.COUNT + lane, 0);
                } while (bits == PENDING);
                int half = (earlier & 1) * Lanes.COUNT;
                known[half + lane] = <#if T == "float">(float) </#if>Double.longBitsToDouble(bits);
                group.barrier();
                for (int j = 0; Jit.constant(j) < Lanes.COUNT; j++) {
                    sum = Math.fma(-terms[j], known[half + j], sum);
                }
            }
            for (int j = 0; Jit.constant(j) < Lanes.COUNT - 1; j++) {
                ${T} result = Lanes.shuffle(finish(sum, pivot, reciprocal), j);
                sum = lane > j ? Math.fma(-diagonal[j], result, sum) : sum;
            }
            ${T} own = finish(sum, pivot, reciprocal);
            Atomics.getAndSet(published, ticket * Lanes.COUNT + lane, Double.doubleToLongBits(own));
            // The lanes past the end read the last row, and must have done so before it changes.
            group.barrier();
            if (block * Lanes.COUNT + lane < n) {
                side.set(row, 0, own);
            }
        });
    }
}
</@java>

<@java package="dev.updraft.algorithms" name=t.name + "Small">
/** Factorisations and solves of matrices so small that each gets one thread, and stays in its registers. */
final class ${t.name}Small {
    static final int LARGEST = 8;

    private ${t.name}Small() {}

    static Matrix copyOf(Matrix source) {
        Matrix held = Matrix.Batch.of(Column.of(new ${T}[source.rows() * source.columns()]), source.rows(), source.columns()).apply(0);
        copy(source, held);
        return held;
    }

    static void copy(Matrix from, Matrix to) {
        for (int e = 0; Jit.constant(e) < from.rows() * from.columns(); e++) {
            to.set(e / from.columns(), e % from.columns(), from.${get}(e / from.columns(), e % from.columns()));
        }
    }

    /** Takes the product of a row and a column from {@code start}, term by term. */
    static ${T} remainder(${T} start, Matrix row, Matrix column) {
        ${T} sum = start;
        for (int k = 0; Jit.constant(k) < row.columns(); k++) {
            sum = Math.fma(-row.${get}(0, k), column.${get}(k, 0), sum);
        }
        return sum;
    }

    static void substitute(Matrix lower, Matrix x, boolean isUnit) {
        for (int i = 0; Jit.constant(i) < x.rows(); i++) {
            ${T} sum = remainder(x.${get}(i, 0), lower.block(i, 0, 1, i), x);
            x.set(i, 0, isUnit ? sum : ${t.name}Triangular.quotient(sum, lower.${get}(i, i), 1 / lower.${get}(i, i)));
        }
    }

    static void cholesky(Matrix a, Breakdown breakdown, int item) {
        for (int j = 0; Jit.constant(j) < a.rows(); j++) {
            breakdown.noteUnless(a.${get}(j, j) >= ${t.name}.MIN_NORMAL, item, j);
            ${T} root = <#if T == "float">(float) </#if>Math.sqrt(a.${get}(j, j));
            a.set(j, j, root);
            for (int i = j + 1; Jit.constant(i) < a.rows(); i++) {
                a.set(i, j, ${t.name}Triangular.quotient(a.${get}(i, j), root, 1 / root));
                a.set(j, i, 0${t.code});
                for (int k = j + 1; Jit.constant(k) <= i; k++) {
                    a.set(i, k, Math.fma(-a.${get}(i, j), a.${get}(k, j), a.${get}(i, k)));
                }
            }
        }
    }

    /** Returns the order of the rows. They are exchanged by selections, since registers have no index. */
    static int[] lu(Matrix a, Breakdown breakdown, int item) {
        int n = a.rows();
        int[] order = new int[n];
        for (int i = 0; Jit.constant(i) < n; i++) {
            order[i] = i;
        }
        for (int j = 0; Jit.constant(j) < n; j++) {
            int best = j;
            ${T} pivot = a.${get}(j, j);
            for (int i = j + 1; Jit.constant(i) < n; i++) {
                boolean isBetter = Math.abs(a.${get}(i, j)) > Math.abs(pivot);
                best = isBetter ? i : best;
                pivot = isBetter ? a.${get}(i, j) : pivot;
            }
            for (int i = j + 1; Jit.constant(i) < n; i++) {
                exchangeIf(best == i, a, order, i, j);
            }
            breakdown.noteUnless(${t.name}Triangular.canDivideBy(pivot), item, j);
            for (int i = j + 1; Jit.constant(i) < n; i++) {
                a.set(i, j, ${t.name}Triangular.quotient(a.${get}(i, j), pivot, 1 / pivot));
                for (int k = j + 1; Jit.constant(k) < n; k++) {
                    a.set(i, k, Math.fma(-a.${get}(i, j), a.${get}(j, k), a.${get}(i, k)));
                }
            }
        }
        return order;
    }

    private static void exchangeIf(boolean wanted, Matrix a, int[] order, int i, int j) {
        int row = order[i];
        order[i] = wanted ? order[j] : row;
        order[j] = wanted ? row : order[j];
        for (int k = 0; Jit.constant(k) < a.columns(); k++) {
            ${T} low = a.${get}(i, k);
            ${T} high = a.${get}(j, k);
            a.set(i, k, wanted ? high : low);
            a.set(j, k, wanted ? low : high);
        }
    }

    /** Solves for one column, given what {@link #lu} left. */
    static void solve(Matrix factors, int[] order, Matrix side, Matrix solution) {
        int n = factors.rows();
        Matrix x = Matrix.Batch.of(Column.of(new ${T}[n]), n, 1).apply(0);
        for (int i = 0; Jit.constant(i) < n; i++) {
            x.set(i, 0, side.${get}(order[i], 0));
        }
        substitute(factors, x, true);
        substitute(factors.upsideDown().transposed().upsideDown().transposed(), x.upsideDown(), false);
        copy(x, solution);
    }
}
</@java>

<@java package="dev.updraft.algorithms" name=t.name + "Tridiagonal">
/** Tridiagonal systems of {@code n} rows, one after another, solved without pivoting. */
record ${t.name}Tridiagonal(Column below, Column diagonal, Column above, Column sides, int n) {
    /** With this many systems, or rows this few, a thread for each system keeps a device busy. */
    private static final int MANY = 1024;

    void solve() {
        int count = diagonal.items("diagonal", n);
        below.requireLength("below", diagonal.length());
        above.requireLength("above", diagonal.length());
        sides.requireLength("b", diagonal.length());
        Breakdown breakdown = new Breakdown(n);
        Column solution = sides.twin('${t.code}');
        if (count >= MANY || n <= MANY) {
            byElimination(count, solution, breakdown);
        } else {
            byReduction(solution, breakdown);
        }
        breakdown.report("has a zero pivot");
        solution.copyTo(sides);
    }

    /** Thomas's algorithm. What it keeps for the way back lies system beside system, so that threads share lines. */
    private void byElimination(int count, Column solution, Breakdown breakdown) {
        Column ratios = sides.twin('${t.code}');
        Column partial = sides.twin('${t.code}');
        Team.forEach(count, item -> {
            ${T} ratio = 0;
            ${T} x = 0;
            for (int i = 0; i < n; i++) {
                ${T} link = i == 0 ? 0 : below.${get}(item * n + i);
                ${T} pivot = Math.fma(-link, ratio, diagonal.${get}(item * n + i));
                breakdown.noteUnless(${t.name}Triangular.canDivideBy(pivot), item, i);
                ratio = i == n - 1 ? 0 : above.${get}(item * n + i) / pivot;
                x = Math.fma(-link, x, sides.${get}(item * n + i)) / pivot;
                ratios.set${t.Raw}(i * count + item, ratio);
                partial.set${t.Raw}(i * count + item, x);
            }
            for (int i = n - 1; i >= 0; i--) {
                x = Math.fma(-ratios.${get}(i * count + item), x, partial.${get}(i * count + item));
                solution.set${t.Raw}(item * n + i, x);
            }
        });
    }

    /** Hockney's parallel cyclic reduction, on rows that are scaled to a diagonal of one. */
    private void byReduction(Column solution, Breakdown breakdown) {
        int total = sides.length();
        Matrix.Batch rows = Matrix.Batch.scratch('${t.code}', 2, 3, total);
        Team.forEach(total, i -> {
            ${T} low = i % n == 0 ? 0 : below.${get}(i);
            ${T} high = i % n == n - 1 ? 0 : above.${get}(i);
            store(rows.apply(0), i, low, diagonal.${get}(i), high, sides.${get}(i), breakdown);
        });
        int levels = Integer.SIZE - Integer.numberOfLeadingZeros(n - 1);
        for (int level = 0; level < levels; level++) {
            Matrix from = rows.apply(level & 1);
            Matrix to = rows.apply(~level & 1);
            int gap = 1 << level;
            Team.forEach(total, i -> {
                // A link that leads out of the system is zero, so any row may stand there.
                int up = i % n >= gap ? i - gap : i;
                int down = n - i % n > gap ? i + gap : i;
                ${T} low = -from.${get}(0, i);
                ${T} high = -from.${get}(1, i);
                ${T} pivot = Math.fma(high, from.${get}(0, down), Math.fma(low, from.${get}(1, up), 1));
                ${T} side = Math.fma(high, from.${get}(2, down), Math.fma(low, from.${get}(2, up), from.${get}(2, i)));
                store(to, i, low * from.${get}(0, up), pivot, high * from.${get}(1, down), side, breakdown);
            });
        }
        Team.forEach(total, i -> solution.set${t.Raw}(i, rows.apply(levels & 1).${get}(2, i)));
    }

    private void store(Matrix rows, int i, ${T} low, ${T} pivot, ${T} high, ${T} side, Breakdown breakdown) {
        breakdown.noteUnless(${t.name}Triangular.canDivideBy(pivot), i / n, i % n);
        rows.set(0, i, low / pivot);
        rows.set(1, i, high / pivot);
        rows.set(2, i, side / pivot);
    }
}
</@java>
</#list>
