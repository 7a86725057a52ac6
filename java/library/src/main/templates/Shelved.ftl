<#import "common/types.ftl" as types>
<#list [types.Float, types.Double] as t>
<#assign T = t.raw, get = "get" + t.Raw, sqrt = (T == "float")?then("(float) ", "") + "Math.sqrt">
<@java package="dev.updraft.algorithms" name=t.name + "Shelved">
import dev.updraft.algorithms.Matrix.Batch;

/** Factorisations of square matrices that fit on a {@link Shelf}, in one launch. Their size {@code n} is a constant. */
record ${t.name}Shelved(int count, int n, Breakdown breakdown) {
    static final int LARGEST = 64;

    private static final int ROWS = 128;

    private int slots() {
        return Math.min(ROWS / n, Shelf.CAPACITY / (n * (n + 3)));
    }

    /** Crout's order. A thread has a row, and also sums each pivot for itself, so that a column needs one barrier. */
    void cholesky(Batch matrices, Batch lower) {
        Shelf.launch(count, slots(), ROWS, shelf -> {
            Batch held = shelf.hold('${t.code}', n, n + 1);
            int roots = n;
            shelf.load(matrices, held, n, n);
            for (int column = 0; column < n; column++) {
                int j = column;
                shelf.share(n, 1, (slot, i, only) -> {
                    if (i >= j) {
                        Matrix a = held.apply(slot);
                        ${T} pivot = a.${get}(j, j);
                        ${T} sum = a.${get}(i, j);
                        for (int k = 0; k < j; k++) {
                            pivot = Math.fma(-a.${get}(j, k), a.${get}(j, k), pivot);
                            sum = Math.fma(-a.${get}(i, k), a.${get}(j, k), sum);
                        }
                        breakdown.noteUnless(i > j || pivot >= ${t.name}.MIN_NORMAL, shelf.item(slot), j);
                        a.set(i, i == j ? roots : j, i == j ? ${sqrt}(pivot) : sum / ${sqrt}(pivot));
                    }
                });
            }
            shelf.share(n, n, (slot, i, j) -> lower.apply(shelf.item(slot)).set(i, j, j > i ? 0 : held.apply(slot).${get}(i, i == j ? roots : j)));
        });
    }

    /**
     * Two further columns hold each row's number and its pivot's reciprocal. The columns of L stay unscaled until the end,
     * so that several threads can share a row.
     */
    void lu(Batch matrices, Batch factors, Column order) {
        int numbers = n;
        int reciprocals = n + 1;
        int parts = Math.max(2 * ROWS / (slots() * n), 1);
        Shelf.launch(count, slots(), 2 * ROWS, shelf -> {
            Batch held = shelf.hold('${t.code}', n, n + 2);
            int[] chosen = shelf.team().ints(shelf.slots());
            shelf.load(matrices, held, n, n);
            shelf.share(n, 1, (slot, i, only) -> held.apply(slot).set(i, numbers, (${T}) i));
            for (int column = 0; column < n; column++) {
                int j = column;
                shelf.share(1, 1, (slot, only, alone) -> {
                    Matrix a = held.apply(slot);
                    chosen[slot] = pivotRow(a, j);
                    breakdown.noteUnless(${t.name}Triangular.canDivideBy(a.${get}(chosen[slot], j)), shelf.item(slot), j);
                    a.set(j, reciprocals, 1 / a.${get}(chosen[slot], j));
                });
                shelf.share(1, n + 1, (slot, only, k) -> {
                    Matrix a = held.apply(slot);
                    ${T} upper = a.${get}(j, k);
                    a.set(j, k, a.${get}(chosen[slot], k));
                    a.set(chosen[slot], k, upper);
                });
                shelf.share(parts, n, (slot, part, i) -> {
                    if (i > j) {
                        Matrix a = held.apply(slot);
                        ${T} factor = multiplier(a, i, j);
                        for (int k = j + 1 + part; k < n; k += parts) {
                            a.set(i, k, Math.fma(-factor, a.${get}(j, k), a.${get}(i, k)));
                        }
                    }
                });
            }
            shelf.share(n, n, (slot, i, j) -> {
                Matrix a = held.apply(slot);
                factors.apply(shelf.item(slot)).set(i, j, j < i ? multiplier(a, i, j) : a.${get}(i, j));
            });
            shelf.share(n, 1, (slot, i, only) -> order.setInt(shelf.item(slot) * n + i, (int) held.apply(slot).${get}(i, numbers)));
        });
    }

    private int pivotRow(Matrix a, int j) {
        int best = j;
        ${T} greatest = Math.abs(a.${get}(j, j));
        for (int i = j + 1; i < n; i++) {
            ${T} size = Math.abs(a.${get}(i, j));
            best = size > greatest ? i : best;
            greatest = size > greatest ? size : greatest;
        }
        return best;
    }

    private ${T} multiplier(Matrix a, int i, int j) {
        return ${t.name}Triangular.quotient(a.${get}(i, j), a.${get}(j, j), a.${get}(j, n + 1));
    }
}
</@java>

<@java package="dev.updraft.algorithms" name=t.name + "Reflector">
/**
 * The Householder reflection {@code I - tau v v'} that leaves only the first element of a column.
 *
 * @param diagonal what that element becomes
 * @param scale what turns the rest of the column into the rest of v, whose first element is one
 * @param tau its strength
 */
record ${t.name}Reflector(${T} diagonal, ${T} scale, ${T} tau) {
    /** What is left of a scaled column counts as zero if its squared length is below this. */
    private static final ${T} NEGLIGIBLE = <#if T == "float">0x1p-100f<#else>0x1p-900</#if>;

    /** For a column that starts with {@code head}, and whose other elements have this sum of squares. */
    static ${t.name}Reflector of(${T} head, ${T} rest) {
        ${T} square = Math.fma(head, head, rest);
        boolean isZero = square < NEGLIGIBLE;
        ${T} diagonal = isZero ? -head : -Math.copySign(${sqrt}(square), head);
        return new ${t.name}Reflector(diagonal, isZero ? 0 : 1 / (head - diagonal), isZero ? 2 : (diagonal - head) / diagonal);
    }

    /** Returns how much of v another column loses, given its first element and the product of the two columns' rests. */
    ${T} weight(${T} head, ${T} rest) {
        return tau * Math.fma(rest, scale, head);
    }

    /** Returns the greatest exponent in some rows of a column. Columns are scaled by it, so that no square overflows. */
    static int exponent(Matrix a, int from, int to, int column) {
        int greatest = ${t.name}.MIN_EXPONENT;
        for (int i = from; i < to; i++) {
            greatest = Math.max(greatest, Math.getExponent(a.${get}(i, column)));
        }
        return Math.min(greatest, ${t.name}.MAX_EXPONENT - 1);
    }

    static ${T} powerOfTwo(int exponent) {
        long biased = (long) exponent + ${t.name}.MAX_EXPONENT;
        return ${types.fromBits(t, "(biased << (${t.name}.PRECISION - 1))")};
    }

    /** Tells whether column j of a triangle, which ends with {@code diagonal}, is independent of the earlier ones. */
    static boolean addsRank(Matrix r, int j, ${T} diagonal) {
        ${T} square = diagonal * diagonal;
        for (int i = 0; i < j; i++) {
            square = Math.fma(r.${get}(i, j), r.${get}(i, j), square);
        }
        return Math.abs(diagonal) > 16 * Math.ulp(1${t.code}) * ${sqrt}(square);
    }
}
</@java>

<@java package="dev.updraft.algorithms" name=t.name + "ShelvedQr">
import dev.updraft.algorithms.Matrix.Batch;
import java.util.function.BiConsumer;

/**
 * The Householder QR factorisation of matrices of {@code m} by {@code n} that fit on a {@link Shelf}, in one launch. A
 * thread has a column. Below each column are its reflector and its exponent, and its diagonal element is never replaced.
 *
 * @param further the number of columns beside each matrix, for Q or for right-hand sides
 */
record ${t.name}ShelvedQr(int count, int m, int n, int further) {
    private static final int THREADS = 128;

    /** One thread is too slow for a longer column. */
    private static final int MOST_ROWS = 128;

    private static final int DIAGONAL = 0;
    private static final int SCALE = 1;
    private static final int TAU = 2;
    private static final int EXPONENT = 3;
    private static final int NOTES = 4;

    boolean fits() {
        return m <= MOST_ROWS && further <= Shelf.CAPACITY && elements() <= Shelf.CAPACITY;
    }

    private int elements() {
        return ((m + NOTES) | 1) * (n + further);
    }

    void unpack(Batch matrices, Batch q, Batch r) {
        factor(matrices, 0, matrices, (shelf, held) -> {
            shelf.share(1, n, (slot, only, c) -> {
                Matrix a = held.apply(slot);
                for (int i = 0; i < m; i++) {
                    a.set(i, n + c, (${T}) (i == c ? 1 : 0));
                }
                for (int j = c; j >= 0; j--) {
                    reflect(a, new ${t.name}Reflector(a.${get}(m + DIAGONAL, j), a.${get}(m + SCALE, j), a.${get}(m + TAU, j)), j, n + c);
                }
            });
            shelf.share(m, n, (slot, i, j) -> q.apply(shelf.item(slot)).set(i, j, held.apply(slot).${get}(i, n + j)));
            shelf.share(n, n, (slot, i, j) -> {
                Matrix a = held.apply(slot);
                r.apply(shelf.item(slot)).set(i, j, i > j ? 0 : a.${get}(i == j ? m + DIAGONAL : i, j) * scale(a, j, 1));
            });
        });
    }

    /** Writes the least-squares solutions for the further columns. */
    void solve(Batch matrices, Batch sides, Column solutions) {
        Breakdown breakdown = new Breakdown(n);
        Column found = solutions.twin('${t.code}');
        factor(matrices, further, sides, (shelf, held) -> {
            shelf.share(1, n + further, (slot, only, c) -> {
                Matrix a = held.apply(slot);
                if (c < n) {
                    breakdown.noteUnless(${t.name}Reflector.addsRank(a, c, a.${get}(m + DIAGONAL, c)), shelf.item(slot), c);
                } else {
                    substitute(a, c);
                }
            });
            shelf.share(n, further, (slot, i, j) -> {
                Matrix a = held.apply(slot);
                Batch.of(found, n, further).apply(shelf.item(slot)).set(i, j, a.${get}(i, n + j) * scale(a, i, -1));
            });
        });
        breakdown.report("loses rank");
        found.copyTo(solutions);
    }

    private void substitute(Matrix a, int c) {
        for (int i = n - 1; i >= 0; i--) {
            ${T} sum = a.${get}(i, c);
            for (int k = n - 1; k > i; k--) {
                sum = Math.fma(-a.${get}(i, k), a.${get}(k, c), sum);
            }
            a.set(i, c, sum / a.${get}(m + DIAGONAL, i));
        }
    }

    /** Factors the matrices, reflects the {@code extra} columns of {@code sides} too, and then calls {@code finish}. */
    private void factor(Batch matrices, int extra, Batch sides, BiConsumer<Shelf, Batch> finish) {
        int slots = Math.min(Shelf.CAPACITY / Math.max(elements(), 1), THREADS / Math.max(n + extra, 1));
        Shelf.launch(count, slots, THREADS, shelf -> {
            Batch held = shelf.hold('${t.code}', n + further, m + NOTES).transposed();
            shelf.load(matrices, held, m, n);
            shelf.load(sides, held.block(0, n, m, extra), m, extra);
            shelf.share(1, n, (slot, only, c) -> {
                Matrix a = held.apply(slot);
                a.set(m + EXPONENT, c, (${T}) ${t.name}Reflector.exponent(a, 0, m, c));
                ${T} scale = scale(a, c, -1);
                for (int i = 0; i < m; i++) {
                    a.set(i, c, a.${get}(i, c) * scale);
                }
            });
            for (int column = 0; column < n; column++) {
                int j = column;
                shelf.share(1, n + extra, (slot, only, c) -> {
                    if (c >= j) {
                        step(held.apply(slot), j, c);
                    }
                });
            }
            finish.accept(shelf, held);
        });
    }

    /** Each thread works out the reflector of column j for itself, so that a column needs one barrier. */
    private void step(Matrix a, int j, int c) {
        var reflector = ${t.name}Reflector.of(a.${get}(j, j), productBelow(a, j, j));
        if (c > j) {
            reflect(a, reflector, j, c);
        } else {
            a.set(m + DIAGONAL, j, reflector.diagonal());
            a.set(m + SCALE, j, reflector.scale());
            a.set(m + TAU, j, reflector.tau());
        }
    }

    private void reflect(Matrix a, ${t.name}Reflector reflector, int j, int c) {
        ${T} weight = reflector.weight(a.${get}(j, c), productBelow(a, j, c));
        a.set(j, c, a.${get}(j, c) - weight);
        for (int i = j + 1; i < m; i++) {
            a.set(i, c, Math.fma(-(a.${get}(i, j) * reflector.scale()), weight, a.${get}(i, c)));
        }
    }

    private ${T} productBelow(Matrix a, int j, int c) {
        ${T} sum = 0;
        for (int i = j + 1; i < m; i++) {
            sum = Math.fma(a.${get}(i, j), a.${get}(i, c), sum);
        }
        return sum;
    }

    private ${T} scale(Matrix a, int column, int sign) {
        return ${t.name}Reflector.powerOfTwo(sign * (int) a.${get}(m + EXPONENT, column));
    }
}
</@java>
</#list>
